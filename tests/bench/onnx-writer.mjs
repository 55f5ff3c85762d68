// Writes just enough ONNX for the benchmark's models, so that it needs no Python and no stored weights.

function varint(number) {
  const bytes = [];
  for (let rest = BigInt.asUintN(64, BigInt(number)); ; rest >>= 7n) {
    if (rest < 128n) return Buffer.from([...bytes, Number(rest)]);
    bytes.push(Number(rest & 127n) | 128);
  }
}

const integer = (field, value) => Buffer.concat([varint(field << 3), varint(value)]);

function message(field, ...parts) {
  const body = Buffer.concat(parts.flat().map((part) => Buffer.from(part)));
  return Buffer.concat([varint((field << 3) | 2), varint(body.length), body]);
}

const [FLOAT, INT64] = [1, 7];
const [INT_ATTRIBUTE, INTS_ATTRIBUTE] = [2, 7];

function attribute([name, value]) {
  const fields = Array.isArray(value)
    ? [...value.map((each) => integer(8, each)), integer(20, INTS_ATTRIBUTE)]
    : [integer(3, value), integer(20, INT_ATTRIBUTE)];
  return message(5, message(1, name), fields);
}

function valueInfo(field, name, shape) {
  const sizes = shape?.map((size) => message(1, size === null ? message(2, 'batch') : integer(1, size)));
  return message(
    field,
    message(1, name),
    message(2, message(1, integer(1, FLOAT), sizes ? message(2, sizes) : [])),
  );
}

export class Graph {
  #fields = [];
  #seed = 1;
  #names = 0;
  weightBytes = 0;
  /** Two for each multiply-add of the products, for one row of the batch. */
  flops = 0;

  /** A null size is the batch. */
  input(name, shape) {
    this.#fields.push(valueInfo(11, name, shape));
    return name;
  }

  output(name, value) {
    this.#node('Identity', [value], [name], {});
    this.#fields.push(valueInfo(12, name));
  }

  floats(shape, valueAt) {
    const data = Float32Array.from({ length: shape.reduce((a, b) => a * b, 1) }, (_, index) =>
      valueAt(index),
    );
    this.weightBytes += data.byteLength;
    return this.#initializer(FLOAT, shape, data);
  }

  /** Seeded and uniform, at the scale that keeps activations near 1. */
  weights(shape, fanIn) {
    return this.floats(shape, () => {
      this.#seed = (Math.imul(this.#seed, 1664525) + 1013904223) | 0;
      return (this.#seed / 2 ** 31) * Math.sqrt(3 / fanIn);
    });
  }

  integers(values) {
    return this.#initializer(INT64, [values.length], BigInt64Array.from(values, BigInt));
  }

  op(type, inputs, attributes = {}) {
    return this.multiple(type, inputs, 1, attributes)[0];
  }

  multiple(type, inputs, count, attributes = {}) {
    const outputs = Array.from({ length: count }, () => this.#name());
    this.#node(type, inputs, outputs, attributes);
    return outputs;
  }

  bytes() {
    return Buffer.concat([
      integer(1, 8),
      message(7, message(2, 'bench'), this.#fields),
      message(8, integer(2, 17)),
    ]);
  }

  #name() {
    return `v${this.#names++}`;
  }

  #initializer(type, shape, data) {
    const name = this.#name();
    const sizes = shape.map((size) => integer(1, size));
    this.#fields.push(message(5, sizes, integer(2, type), message(8, name), message(9, data.buffer)));
    return name;
  }

  #node(type, inputs, outputs, attributes) {
    const names = [...inputs.map((name) => message(1, name)), ...outputs.map((name) => message(2, name))];
    this.#fields.push(message(1, names, message(4, type), Object.entries(attributes).map(attribute)));
  }
}
