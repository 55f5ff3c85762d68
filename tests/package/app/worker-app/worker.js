import * as reflexarc from 'reflexarc';

import { step } from '../step.js';

onmessage = async ({ data: obs }) => postMessage((await step(reflexarc, '/pendulum.onnx', obs))());
