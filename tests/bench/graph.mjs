// Builds the benchmark's models, so that it needs no Python and no stored weights.
import { onnxFile } from '../js/support/onnx-writer.js';

export class Graph {
  #model = { opset: 17, inputs: {}, outputs: {}, weights: {}, nodes: [] };
  #seed = 1;
  #names = 0;
  weightBytes = 0;
  /** Two for each multiply-add of the products, for one row of the batch. */
  flops = 0;

  /** A null size is the batch. */
  input(name, shape) {
    this.#model.inputs[name] = ['float32', ...shape.map((size) => size ?? 'batch')];
    return name;
  }

  output(name, value) {
    this.#model.nodes.push(`${name} = Identity(${value})`);
    this.#model.outputs[name] = null;
  }

  floats(shape, valueAt) {
    const data = Float32Array.from({ length: shape.reduce((a, b) => a * b, 1) }, (_, index) =>
      valueAt(index),
    );
    this.weightBytes += data.byteLength;
    return this.#initializer({ shape, data });
  }

  /** Seeded and uniform, at the scale that keeps activations near 1. */
  weights(shape, fanIn) {
    return this.floats(shape, () => {
      this.#seed = (Math.imul(this.#seed, 1664525) + 1013904223) | 0;
      return (this.#seed / 2 ** 31) * Math.sqrt(3 / fanIn);
    });
  }

  integers(data) {
    return this.#initializer({ dtype: 'int64', data });
  }

  op(type, inputs, attributes = {}) {
    return this.multiple(type, inputs, 1, attributes)[0];
  }

  multiple(type, inputs, count, attributes = {}) {
    const outputs = Array.from({ length: count }, () => this.#name());
    this.#model.nodes.push([`${outputs.join()} = ${type}(${inputs.join()})`, attributes]);
    return outputs;
  }

  bytes() {
    return onnxFile(this.#model);
  }

  #name() {
    return `v${this.#names++}`;
  }

  #initializer(tensor) {
    const name = this.#name();
    this.#model.weights[name] = tensor;
    return name;
  }
}
