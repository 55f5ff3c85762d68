import * as reflexarc from './node_modules/reflexarc/dist/inline.js';
import { register } from './processor.js';

register(reflexarc);
