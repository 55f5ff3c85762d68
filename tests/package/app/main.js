import * as reflexarc from 'reflexarc';

import { step } from './step.js';

globalThis.run = async (obs) => (await step(reflexarc, '/pendulum.onnx', obs))();
