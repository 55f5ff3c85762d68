import { load } from 'reflexarc/run';

globalThis.run = async (obs) => (await load('/pendulum.wasm'))({ obs }).torque.data[0];
