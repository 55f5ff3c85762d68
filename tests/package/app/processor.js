import { step } from './step.js';

/** Registers a processor that runs the policy inside `process()`, and posts what it got. */
export function register(reflexarc) {
  class Policy extends AudioWorkletProcessor {
    constructor({ processorOptions: { model, obs, wasm } }) {
      super();
      step(reflexarc, model, obs, { wasm }).then(
        (run) => (this.run = run),
        (error) => this.port.postMessage(error.stack),
      );
    }

    process() {
      if (this.run) this.port.postMessage(this.run());
      return !this.run;
    }
  }
  registerProcessor('policy', Policy);
}
