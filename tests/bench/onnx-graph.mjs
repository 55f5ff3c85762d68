// The layers as PyTorch's exporter and onnxruntime's quantiser write them.
import { onnxFile } from '../js/support/onnx-writer.js';
import { Graph, permuted } from './graph.mjs';

export class OnnxGraph extends Graph {
  #model = { opset: 17, inputs: {}, outputs: {}, weights: {}, nodes: [] };
  #names = 0;

  /** A null size is the batch. */
  input(name, shape) {
    this.#model.inputs[name] = ['float32', ...shape.map((size) => size ?? 'batch')];
    return { id: name, shape: shape.map((size) => size ?? this.batch) };
  }

  image(name, shape) {
    return this.input(name, shape);
  }

  output(name, { id }) {
    this.#model.nodes.push(`${name} = Identity(${id})`);
    this.#model.outputs[name] = null;
  }

  /** An elementwise operator or Softmax, by ONNX's name. */
  map(type, x, ...others) {
    return this.#op(type, [x, ...others], x.shape);
  }

  matmul(a, b, shape) {
    return this.#op('MatMul', [a, b], shape);
  }

  dense(x, kernel, bias, shape) {
    return this.map('Add', this.#product('MatMul', x, permuted(kernel, [1, 0]), shape), bias);
  }

  conv(x, kernel, bias, shape, { stride, pad, group }) {
    const attributes = { strides: [stride, stride], pads: [pad, pad, pad, pad], group };
    if (!kernel.scale) return this.#op('Conv', [x, kernel, bias], shape, attributes);
    const product = this.#product('Conv', x, kernel, shape, attributes);
    return this.map('Add', product, { ...bias, shape: [shape[1], 1, 1] });
  }

  channelsFirst(x) {
    return x;
  }

  layerNorm(x, scale, shift) {
    return this.map('LayerNormalization', x, scale, shift);
  }

  /** The first size is the batch. */
  reshape(x, shape) {
    return this.#op('Reshape', [x, { dtype: 'int64', data: [-1, ...shape.slice(1)] }], shape);
  }

  transpose(x, perm) {
    const shape = perm.map((axis) => x.shape[axis]);
    return this.#op('Transpose', [x], shape, { perm });
  }

  /** Along the last axis. */
  split(x, count) {
    return this.#multiple('Split', [x], count, x.shape.with(-1, x.shape.at(-1) / count), { axis: -1 });
  }

  /** From [time, batch, inputs] and a state of [1, batch, size] to the outputs, h and c. Gates are i o f c. */
  lstm(x, state, weights, bias) {
    const size = state[0].shape[2];
    const biases = { shape: [1, 8 * size], data: [...bias.data, ...bias.data.map(() => 0)] };
    const stored = weights.map(({ shape, data }) => ({ shape: [1, ...shape], data }));
    const inputs = [x, ...stored, biases, { id: '' }, ...state];
    const [y, ...next] = this.#multiple('LSTM', inputs, 3, state[0].shape, { hidden_size: size });
    return [this.#op('Squeeze', [y, { dtype: 'int64', data: [1] }], x.shape.with(2, size)), ...next];
  }

  bytes() {
    return onnxFile(this.#model);
  }

  /** onnxruntime's convolution takes only unsigned weights. */
  #product(type, x, kernel, shape, attributes) {
    if (!kernel.scale) return this.#op(type, [x, kernel], shape, attributes);
    const [dtype, zero] = type === 'Conv' ? ['uint8', 128] : ['int8', 0];
    const weights = { dtype, shape: kernel.shape, data: Array.from(kernel.data, (level) => level + zero) };
    const [levels, scale, zeroOfLevels] = this.#multiple('DynamicQuantizeLinear', [x], 3, []);
    const inputs = [levels, weights, zeroOfLevels, { dtype, shape: [], data: [zero] }];
    const sums = this.#op(`${type}Integer`, inputs, shape, attributes);
    const factor = this.map('Mul', scale, { shape: [], data: [kernel.scale] });
    return this.map('Mul', this.#op('Cast', [sums], shape, { to: 1 }), factor);
  }

  #op(type, inputs, shape, attributes) {
    return this.#multiple(type, inputs, 1, shape, attributes)[0];
  }

  #multiple(type, inputs, count, shape, attributes = {}) {
    const ids = Array.from({ length: count }, () => `v${this.#names++}`);
    const names = inputs.map((input) => input.id ?? this.#initializer(input));
    this.#model.nodes.push([`${ids.join()} = ${type}(${names.join()})`, attributes]);
    return ids.map((id) => ({ id, shape }));
  }

  #initializer(array) {
    const name = `v${this.#names++}`;
    this.#model.weights[name] = array;
    return name;
  }
}
