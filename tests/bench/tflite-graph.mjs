// The layers as TensorFlow's converter writes them: a fixed batch, channels last, and recurrence unrolled.
import { flatBuffer } from './flatbuffer.mjs';
import { Graph, permuted } from './graph.mjs';

/** From TFLite's schema: each operator's code, and that of its table of options. */
const OPERATORS = {
  Add: [0, 11],
  Concat: [2, 10],
  Conv: [3, 1],
  DepthwiseConv: [4, 2],
  FullyConnected: [9, 8],
  Sigmoid: [14],
  Mul: [18, 21],
  Relu: [19],
  Reshape: [22],
  Softmax: [25, 9],
  Tanh: [28],
  Transpose: [39],
  Mean: [40, 27],
  Sub: [41, 28],
  Split: [49, 35],
  Rsqrt: [76],
  Elu: [111],
  MatMul: [126, 101],
};
const TYPES = { Float32Array: 0, Int32Array: 2, Int8Array: 9 };
const [SAME, VALID] = [0, 1];
const BITS_OF_ONE = 0x3f800000;
const integers = (...data) => ({ shape: [data.length], data: Int32Array.from(data) });
const channelsLast = ([batch, channels, ...sides]) => [batch, ...sides, channels];

export class TfliteGraph extends Graph {
  #tensors = [];
  #buffers = [{}];
  #operators = [];
  #inputs = [];
  #outputs = [];
  #stored = new Map();

  input(_, sizes) {
    const shape = sizes.map((size) => size ?? this.batch);
    this.#inputs.push(this.#tensor(shape));
    return { id: this.#inputs.at(-1), shape };
  }

  /** Its `shape` stays channels first, until `channelsFirst` makes that true. */
  image(name, shape) {
    return { ...this.input(name, channelsLast(shape)), shape: shape.with(0, this.batch), isImage: true };
  }

  output(_, { id }) {
    this.#outputs.push(id);
  }

  map(type, x, ...others) {
    const options = type === 'Softmax' ? { 0: BITS_OF_ONE } : {};
    return {
      ...x,
      id: this.#op(type, [x, ...others], x.isImage ? channelsLast(x.shape) : x.shape, options).id,
    };
  }

  matmul(a, b, shape) {
    return this.#op('MatMul', [a, b], shape);
  }

  dense(x, kernel, bias, shape) {
    return this.#op('FullyConnected', [x, kernel, bias], shape, { 2: 1, 3: kernel.scale ? 1 : 0 });
  }

  conv(x, kernel, bias, shape, { stride, pad, group }) {
    const options = { 0: pad > 0 ? SAME : VALID, 1: stride, 2: stride, ...(group > 1 && { 3: 1 }) };
    const weights = permuted(kernel, group > 1 ? [1, 2, 3, 0] : [0, 2, 3, 1]);
    const { id } = this.#op(
      group > 1 ? 'DepthwiseConv' : 'Conv',
      [x, weights, bias],
      channelsLast(shape),
      options,
    );
    return { id, shape, isImage: true };
  }

  channelsFirst(x) {
    return this.#op('Transpose', [x, integers(0, 3, 1, 2)], x.shape);
  }

  layerNorm(x, scale, shift) {
    const mean = (y) => this.#op('Mean', [y, integers(y.shape.length - 1)], y.shape.with(-1, 1), { 0: 1 });
    const centred = this.map('Sub', x, mean(x));
    const epsilon = { shape: [], data: Float32Array.of(1e-5) };
    const factor = this.map('Rsqrt', this.map('Add', mean(this.map('Mul', centred, centred)), epsilon));
    return this.map('Add', this.map('Mul', this.map('Mul', centred, factor), scale), shift);
  }

  reshape(x, shape) {
    return this.#op('Reshape', [x, integers(...shape)], shape);
  }

  transpose(x, order) {
    const shape = order.map((axis) => x.shape[axis]);
    return this.#op('Transpose', [x, integers(...order)], shape);
  }

  split(x, count, axis = x.shape.length - 1) {
    const shape = x.shape.with(axis, x.shape[axis] / count);
    return this.#multiple('Split', [{ ...integers(axis), shape: [] }, x], count, shape, { 0: count });
  }

  lstm(x, [h, c], weights, bias) {
    const [inputs, size] = weights.map(({ shape }) => shape[1]);
    const [first, second] = weights.map((weight) => permuted(weight, [1, 0]).data);
    const joined = { shape: [inputs + size, 4 * size], data: Float32Array.from([...first, ...second]) };
    const kernel = permuted(joined, [1, 0]);
    const outputs = (x.shape[0] > 1 ? this.split(x, x.shape[0], 0) : [x]).map((now) => {
      const both = this.#op('Concat', [now, h], h.shape.with(2, inputs + size), { 0: 2 });
      const gates = this.split(this.dense(both, kernel, bias, h.shape.with(2, 4 * size)), 4);
      const gated = (gate, value) => this.map('Mul', this.map('Sigmoid', gates[gate]), value);
      c = this.map('Add', gated(2, c), gated(0, this.map('Tanh', gates[3])));
      return (h = gated(1, this.map('Tanh', c)));
    });
    return [outputs.length > 1 ? this.#op('Concat', outputs, x.shape.with(2, size), { 0: 0 }) : h, h, c];
  }

  bytes() {
    const codes = Object.values(OPERATORS).map(([code]) => ({ 0: code, 2: 1, 3: code }));
    const [inputs, outputs] = [this.#inputs, this.#outputs].map((ids) => Int32Array.from(ids));
    const graph = { 0: this.#tensors, 1: inputs, 2: outputs, 3: this.#operators };
    return flatBuffer({ 0: 3, 1: codes, 2: [graph], 4: this.#buffers }, 'TFL3');
  }

  #tensor(shape, fields) {
    const name = Buffer.from(`t${this.#tensors.length}`);
    return this.#tensors.push({ 0: Int32Array.from(shape), 3: name, ...fields }) - 1;
  }

  #constant(array) {
    const { shape, data, scale } = array;
    if (this.#stored.has(array)) return this.#stored.get(array);
    const buffer = this.#buffers.push({ 0: new Uint8Array(data.buffer) }) - 1;
    const quantisation = scale && {
      4: { 2: new Float32Array(shape[0]).fill(scale), 3: new BigInt64Array(shape[0]) },
    };
    this.#stored.set(
      array,
      this.#tensor(shape, { 1: TYPES[data.constructor.name], 2: buffer, ...quantisation }),
    );
    return this.#stored.get(array);
  }

  #op(type, inputs, shape, options) {
    return this.#multiple(type, inputs, 1, shape, options)[0];
  }

  #multiple(type, inputs, count, shape, options = {}) {
    const outputs = Array.from({ length: count }, () => ({ id: this.#tensor(shape), shape }));
    const ids = (values) => Int32Array.from(values, (value) => value.id ?? this.#constant(value));
    const [, table] = OPERATORS[type];
    const code = Object.keys(OPERATORS).indexOf(type);
    this.#operators.push({
      0: code,
      1: ids(inputs),
      2: ids(outputs),
      ...(table && { 3: table, 4: options }),
    });
    return outputs;
  }
}
