import { load } from './node_modules/reflexarc/dist/run.js';

onmessage = async ({ data: obs }) => postMessage((await load('/pendulum.wasm'))({ obs }).torque.data[0]);
