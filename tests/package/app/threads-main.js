import * as reflexarc from 'reflexarc';

import { tryThreads } from './threads.js';

globalThis.outcome = tryThreads(reflexarc);
