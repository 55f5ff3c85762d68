const fs = require('node:fs');
const path = require('node:path');

const FOLDER = path.join(__dirname, '../../fixtures/tensorflow');

const ARRAYS = {
  float32: Float32Array,
  float64: Float64Array,
  int8: Int8Array,
  uint8: Uint8Array,
  int32: Int32Array,
  int64: BigInt64Array,
  bool: Uint8Array,
};

const fixture = (name) => path.join(FOLDER, name);

/** From the `[dtype, shape, base64]` of the fixtures' scripts. */
function unpack(tensors) {
  const entries = Object.entries(tensors).map(([name, [dtype, shape, base64]]) => {
    const { buffer } = Uint8Array.from(Buffer.from(base64, 'base64'));
    return [name, { dtype, shape, data: new ARRAYS[dtype](buffer) }];
  });
  return Object.fromEntries(entries);
}

/** Rows for `test.each`: a title, and `{ file, options, atol, steps }`. */
function casesIn(folder) {
  const lines = fs.readFileSync(fixture(`${folder}/cases.jsonl`), 'utf8');
  return lines
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
    .map(({ file, steps, ...rest }) => [
      [file, rest.options?.signature].filter(Boolean).join(', '),
      {
        ...rest,
        file: fixture(`${folder}/${file}`),
        steps: steps.map(({ inputs, outputs }) => ({ inputs: unpack(inputs), outputs: unpack(outputs) })),
      },
    ]);
}

/** What is wrong with a result, or undefined. */
function faultOf(result, { dtype, shape, data }, atol) {
  const got = shape.length > 0 ? result : { dtype, shape: result?.shape ?? [], data: [result] };
  const [gotType, type] = [`${got?.dtype}[${got?.shape}]`, `${dtype}[${shape}]`];
  if (gotType !== type) return `is ${gotType}, expected ${type}`;
  const slack = (x) => atol ?? (dtype.startsWith('float') ? 1e-5 + 5e-5 * Math.abs(x) : 0);
  const isClose = (a, b) => Object.is(a, b) || Math.abs(a - b) <= slack(b);
  const at = data.findIndex((wanted, index) => !isClose(Number(got.data[index]), Number(wanted)));
  return at < 0 ? undefined : `has ${got.data[at]} at ${at}, expected ${data[at]}`;
}

/** Names every output that is wrong, since one file holds many operators. */
function expectOutputs(results, expected, atol) {
  expect(Object.keys(results).sort()).toEqual(Object.keys(expected).sort());
  const faults = Object.keys(expected).map((name) => [name, faultOf(results[name], expected[name], atol)]);
  expect(faults.filter(([, fault]) => fault).map((parts) => parts.join(' '))).toEqual([]);
}

module.exports = { casesIn, expectOutputs, fixture, unpack };
