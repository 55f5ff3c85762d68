// Writes small ONNX files, valid or not, from plain objects.
const DATA_TYPES = {
  float32: 1,
  uint8: 2,
  int8: 3,
  int16: 5,
  int32: 6,
  int64: 7,
  string: 8,
  bool: 9,
  float16: 10,
  float8: 17,
};
const ARRAYS = { float32: Float32Array, int16: Int16Array, int32: Int32Array, int64: BigInt64Array };

function varint(value) {
  const bytes = [];
  let rest = BigInt.asUintN(64, BigInt(value));
  for (; rest >= 0x80n; rest >>= 7n) bytes.push(Number(rest & 0x7fn) | 0x80);
  return Buffer.from([...bytes, Number(rest)]);
}

/** Fields by number: an integer, text, bytes, a list of those, or undefined for none. */
function message(fields) {
  const parts = Object.entries(fields).flatMap(([number, values]) =>
    [values ?? []].flat().flatMap((value) => {
      if (typeof value === 'number' || typeof value === 'bigint') return [varint(number * 8), varint(value)];
      const bytes = Buffer.from(value);
      return [varint(number * 8 + 2), varint(bytes.length), bytes];
    }),
  );
  return Buffer.concat(parts);
}

const entries = (object = {}) =>
  Object.entries(object).map(([key, value]) => message({ 1: key, 2: String(value) }));

function tensor(name, { dtype = 'float32', shape, data, external }) {
  const raw = data && (ARRAYS[dtype] ?? Uint8Array).from(dtype === 'int64' ? data.map(BigInt) : data).buffer;
  return message({
    1: shape ?? [data.length],
    2: DATA_TYPES[dtype],
    8: name,
    9: raw,
    13: entries(external),
    14: external && 1,
  });
}

/** A whole number is an integer, and any other a float. An object is a graph if it has nodes, else a tensor. */
function attribute([name, value]) {
  if (typeof value === 'string') return message({ 1: name, 4: value, 20: 3 });
  if (Array.isArray(value)) return message({ 1: name, 8: value, 20: 7 });
  if (Number.isInteger(value)) return message({ 1: name, 3: value, 20: 2 });
  if (value.nodes) return message({ 1: name, 6: graph(value), 20: 5 });
  if (typeof value === 'object') return message({ 1: name, 5: tensor('', value), 20: 4 });
  return Buffer.concat([
    message({ 1: name, 20: 1 }),
    Buffer.from([0x15]),
    Buffer.from(Float32Array.of(value).buffer),
  ]);
}

/** `['y = Add(a, b)', attributes]`, or the text alone. */
function node(description) {
  const [text, attributes = {}] = [description].flat();
  const [, outputs, domain, type, inputs] = /^(.*) = (?:(.*)\.)?(\w+)\((.*)\)$/.exec(text);
  const names = (list) => (list ? list.split(',').map((name) => name.trim()) : []);
  return message({
    1: names(inputs),
    2: names(outputs),
    4: type,
    5: Object.entries(attributes).map(attribute),
    7: domain,
  });
}

/** `[dtype, ...sizes]`, where a string is the name of a dynamic axis; `{ dtype }` for any rank; null for no type. */
function valueInfo([name, type]) {
  const axis = (size) => message(typeof size === 'string' ? { 2: size } : { 1: size });
  const shape = Array.isArray(type) ? message({ 1: type.slice(1).map(axis) }) : undefined;
  const tensorType = type && message({ 1: DATA_TYPES[type.dtype ?? type[0]], 2: shape });
  return message({ 1: name, 2: tensorType && message({ 1: tensorType }) });
}

function graph({ nodes, weights = {}, inputs = {}, outputs }) {
  return message({
    1: nodes.map(node),
    5: Object.entries(weights).map(([name, value]) => tensor(name, value)),
    11: Object.entries(inputs).map(valueInfo),
    12: Object.entries(outputs).map(valueInfo),
  });
}

/** Unless they are given, there is one input, float32 x of shape [2], and one output, y. Functions map x to y. */
function onnxFile({
  opset = 18,
  functions = {},
  inputs = { x: ['float32', 2] },
  outputs = { y: null },
  ...rest
}) {
  const opsets = [message({ 2: opset }), message({ 1: 'local', 2: 1 })];
  return message({
    1: 10,
    7: graph({ inputs, outputs, ...rest }),
    8: opsets,
    25: Object.entries(functions).map(([name, nodes]) =>
      message({ 1: name, 4: 'x', 5: 'y', 7: nodes.map(node), 9: opsets, 10: 'local' }),
    ),
  });
}

module.exports = { onnxFile, varint };
