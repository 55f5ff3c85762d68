import * as reflexarc from './node_modules/reflexarc/dist/index.js';
import { register } from './processor.js';

register(reflexarc);
