import * as reflexarc from './node_modules/reflexarc/dist/index.js';
import { step } from './step.js';

export const run = async (obs, options) => (await step(reflexarc, '/pendulum.onnx', obs, options))();
