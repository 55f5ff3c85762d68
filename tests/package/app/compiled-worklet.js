import { loadSync } from './node_modules/reflexarc/dist/run.js';

class Policy extends AudioWorkletProcessor {
  constructor({ processorOptions: { bytes, obs } }) {
    super();
    this.policy = loadSync(bytes);
    this.obs = obs;
  }

  process() {
    this.port.postMessage(this.policy.into({ torque: new Float32Array(1) }, { obs: this.obs }).torque[0]);
    return false;
  }
}
registerProcessor('policy', Policy);
