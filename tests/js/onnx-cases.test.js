// Replays the cases that the scripts in tests/fixtures/onnx wrote with onnxruntime.
const fs = require('node:fs');
const path = require('node:path');

const { createSession, nn } = require('reflexarc');

const ARRAYS = {
  float32: Float32Array,
  float64: Float64Array,
  int8: Int8Array,
  uint8: Uint8Array,
  int32: Int32Array,
  int64: BigInt64Array,
  bool: Uint8Array,
};

// ONNX_CASES names another folder, such as one that the scripts filled with a larger --scale.
const FOLDER = process.env.ONNX_CASES ?? path.join(__dirname, '../fixtures/onnx');

function readCases(file) {
  const lines = fs.readFileSync(path.join(FOLDER, file), 'utf8').trim().split('\n');
  return lines.map((line) => JSON.parse(line)).map((one) => [one.name, one]);
}

function decode(tensors, without = []) {
  const kept = Object.entries(tensors).filter(([name]) => !without.includes(name));
  return Object.fromEntries(
    kept.map(([name, { dtype, shape, base64 }]) => {
      const data = new ARRAYS[dtype](new Uint8Array(Buffer.from(base64, 'base64')).buffer);
      return [name, { dtype, shape, data }];
    }),
  );
}

function expectOutputs(results, outputs) {
  expect(Object.keys(results).sort()).toEqual(Object.keys(outputs).sort());
  for (const [name, { dtype, shape, data }] of Object.entries(outputs)) {
    const result = results[name];
    if (shape.length > 0) expect([name, result.dtype, result.shape]).toEqual([name, dtype, shape]);
    const values = shape.length > 0 ? result.data : [dtype === 'bool' ? Number(result) : result];
    const tolerance = { float32: 5e-5, float64: 1e-12 }[dtype];
    const isClose = (got, wanted) =>
      Number.isFinite(wanted) && Math.abs(got - wanted) <= tolerance * (Math.abs(wanted) + 0.1);
    const snapped = Array.from(values, (got, at) => (isClose(got, data[at]) ? data[at] : got));
    expect({ [name]: snapped }).toEqual({ [name]: Array.from(data) });
  }
}

let session;
beforeAll(async () => {
  session = await createSession();
});
afterAll(() => session.close());

const load = ({ onnx }, options) => session.load(Buffer.from(onnx, 'base64'), options);

describe.each(['operators.jsonl', 'graphs.jsonl', 'exports.jsonl', 'extras.jsonl'])('%s', (file) => {
  test.each(readCases(file))('%s', async (_, one) => {
    const network = await load(one);
    for (const mode of ['fast-run', 'fast-compile']) {
      const act = session.makeCallable(network, { mode });
      for (const { inputs, outputs } of one.steps) expectOutputs(act(decode(inputs)), decode(outputs));
      act.dispose();
    }
    network.dispose();
  });
});

test.each(readCases('exports.jsonl').filter(([, one]) => one.state))('%s keeps its state', async (_, one) => {
  const act = session.makeCallable(await load(one, { state: one.state }));
  for (let episode = 0; episode < 2; episode++, act.reset()) {
    for (const { inputs, outputs } of one.steps) {
      expectOutputs(act(decode(inputs, Object.keys(one.state))), decode(outputs, Object.values(one.state)));
    }
  }
});

test.each(readCases('exports.jsonl'))('%s runs as a batch of two', async (_, one) => {
  const twice = (tensors) =>
    Object.fromEntries(
      Object.entries(decode(tensors)).map(([name, { dtype, shape, data }]) => [
        name,
        { dtype, shape: [2, ...shape], data: ARRAYS[dtype].from([...data, ...data]) },
      ]),
    );
  const act = session.makeCallable(nn.batched(await load(one)));
  expectOutputs(act(twice(one.steps[0].inputs)), twice(one.steps[0].outputs));
});
