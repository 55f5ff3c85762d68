// Replays what the scripts in tests/fixtures/keras wrote with Keras 3, Keras 2 and TF.js.
const fs = require('node:fs');
const path = require('node:path');
const { gunzipSync } = require('node:zlib');

const { createSession, nn, ops, spec } = require('reflexarc');
const expected = require('../fixtures/keras/keras3/policy-expected.json');

const ARRAYS = {
  float32: Float32Array,
  float64: Float64Array,
  int32: Int32Array,
  int64: BigInt64Array,
  bool: Uint8Array,
};

const fixture = (name) => path.join(__dirname, '../fixtures/keras', name);
const unzipped = (name) => gunzipSync(fs.readFileSync(fixture(name)));
const casesIn = (folder) =>
  JSON.parse(unzipped(`${folder}/cases.json.gz`)).map(({ file, steps }) => [`${folder}/${file}`, steps]);
const valuesOf = ({ dtype, base64 }) =>
  new ARRAYS[dtype](Uint8Array.from(Buffer.from(base64, 'base64')).buffer);
const feedOf = (inputs) =>
  Object.fromEntries(inputs.map((one) => [one.name, { shape: one.shape, data: valuesOf(one) }]));

const isClose = (got, wanted) =>
  Math.abs(Number(got) - Number(wanted)) <= 1e-4 * (Math.abs(Number(wanted)) + 0.2);

function expectClose(got, wanted) {
  expect(Array.from(got, (value, at) => (isClose(value, wanted[at]) ? wanted[at] : value))).toEqual(wanted);
}

/** Every output that is wrong, so that one run shows all the layers at fault. */
function faultsIn(results, outputs) {
  return outputs.flatMap((output) => {
    const { dtype, shape, data } = results[output.name];
    const type = `${dtype}[${shape}]`;
    if (type !== `${output.dtype}[${output.shape}]`)
      return `${output.name} is ${type}, not ${output.dtype}[${output.shape}]`;
    const wanted = valuesOf(output);
    const at = wanted.findIndex((value, index) => !isClose(data[index], value));
    return at < 0 ? [] : `${output.name}[${at}] is ${data[at]}, not ${wanted[at]}`;
  });
}

let session;
beforeAll(async () => {
  session = await createSession();
});
afterAll(() => session.close());

test.each(['keras3', 'keras2', 'tfjs'].flatMap(casesIn))(
  '%s gives what its framework gives',
  async (file, steps) => {
    const network = await session.load(fixture(file));
    expect(Object.keys(network.outputSpec).sort()).toEqual(steps[0].outputs.map(({ name }) => name).sort());
    const act = session.makeCallable(network);
    for (let episode = 0; episode < 2; episode++, act.reset()) {
      for (const { inputs, outputs } of steps) expect(faultsIn(act(feedOf(inputs)), outputs)).toEqual([]);
    }
    act.dispose();
    network.dispose();
  },
);

describe.each([
  ['policy.keras', 'newer.weights.h5', 'layers.dense.vars.1'],
  ['policy.h5.gz', 'newer.h5.gz', 'hidden.policy.hidden.bias'],
  ['policy.json.gz', 'newer.json.gz', 'policy.hidden.bias'],
])('%s', (file, newer, biasKey) => {
  const load = () => session.load(fixture(`keras3/${file}`));

  test('has the specs and the metadata of the file', async () => {
    const policy = await load();
    expect(policy.inputSpec).toMatchObject({ obs: { dtype: 'float32', shape: [null, 4] } });
    expect(policy.outputSpec).toMatchObject({ action: { shape: [null, 2] } });
    expect(policy.metadata).toMatchObject({ name: 'policy', keras_version: expect.stringMatching(/^3\./) });
  });

  test("gives TensorFlow's gradients, and none for running statistics", async () => {
    const policy = await load();
    const obs = session.placeholder({ shape: [2, 4] });
    const total = ops.sum(policy.forward({ obs }, [])[0].action);
    const outputs = ops.gradients(total, { obs, bias: policy.namedVariables().get(biasKey) });
    const slopes = session.makeCallable({ inputs: obs, outputs })(expected.obs);
    expectClose(slopes.obs.data, expected.slope);
    expectClose(slopes.bias.data, expected.biasSlope);
    expect([policy.namedVariables().size, ops.gradients(total).size]).toEqual([8, 6]);
  });

  test('takes newer weights between two calls', async () => {
    const policy = await load();
    const act = session.makeCallable(policy);
    expectClose(act(expected.obs).action.data, expected.action);
    (await session.restore(policy, fixture(`keras3/${newer}`))).assertConsumed();
    expectClose(act(expected.obs).action.data, expected.newerAction);
    await session.restore(policy, fixture(`keras3/${file}`));
    expectClose(act(expected.obs).action.data, expected.action);
  });

  test('takes a further batch axis', async () => {
    const { action } = session.makeCallable(nn.batched(await load()))({
      obs: { shape: [2, 1, 4], data: expected.obs },
    });
    expect(action.shape).toEqual([2, 1, 2]);
    expectClose(action.data, expected.action);
  });
});

test('weights restore into layers of our own', async () => {
  const layout = 'keras';
  const model = new nn.Sequential(session, {
    inputSpec: spec.tensor([4]),
    steps: [
      new nn.Linear(session, { inFeatures: 4, outFeatures: 8, activation: 'tanh', layout }),
      new nn.BatchNorm(session, { numFeatures: 8, eps: 1e-3, layout }),
      new nn.Linear(session, { inFeatures: 8, outFeatures: 2, layout }),
    ],
  });
  const rename = (stored) =>
    stored.replace(
      /.*\.(\w+)\.(\w+)$/,
      (_, layer, name) => `${['hidden', 'norm', 'action'].indexOf(layer)}.${name}`,
    );
  (await session.restore(model, fixture('keras3/newer.h5.gz'), { rename })).assertConsumed();
  expectClose(session.makeCallable(model)(expected.obs).data, expected.newerAction);
});

test('stateful layers keep a state for each row, which resets alone', async () => {
  const [, steps] = casesIn('keras3').find(([file]) => file.includes('stateful'));
  const act = session.makeCallable(await session.load(fixture('keras3/stateful.keras.gz')));
  const feed = feedOf(steps[0].inputs);
  const [first, second] = [act(feed), act(feed)].map(({ lstm }) => [...lstm.data]);
  expect(act.state.lstm.c.shape).toEqual([2, 2]);
  act.reset();
  act(feed);
  act.reset([1]);
  expectClose(act(feed).lstm.data, [...second.slice(0, 2), ...first.slice(2)]);
});

describe.each(['keras3/unsupported.keras.gz', 'keras2/unsupported.h5.gz'])('%s', (file) => {
  test('names every layer that holds code', async () => {
    const error = await session.load(fixture(file)).catch((thrown) => thrown);
    expect(error.code).toBe('unsupported');
    for (const word of ['Lambda', 'Doubling', path.basename(file)]) expect(error.message).toContain(word);
  });

  test('runs when cut before or behind them', async () => {
    const front = session.makeCallable(await session.load(fixture(file), { outputs: ['features'] }));
    expect(front([1, 2, 3, 4]).features.shape).toEqual([1, 2, 3]);
    const back = session.makeCallable(await session.load(fixture(file), { inputs: ['doubling'] }));
    expect(back({ doubling: { shape: [1, 2, 3], data: new Float32Array(6) } }).head.shape).toEqual([1, 2, 2]);
  });
});

describe('a TF.js model', () => {
  const files = (change = {}) => {
    const shards = fs.readdirSync(fixture('tfjs')).filter((name) => name.startsWith('quantised-'));
    const all = Object.fromEntries(shards.map((name) => [name, fs.readFileSync(fixture(`tfjs/${name}`))]));
    return { 'model.json': unzipped('tfjs/quantised.json.gz'), ...all, ...change };
  };

  test('opens from dropped files, with its metadata', async () => {
    expect((await session.load(files())).metadata.labels).toEqual(['left', 'right']);
    expect((await session.readCheckpoint(files())).get('first/kernel')).toMatchObject({
      dtype: 'float32',
      shape: [5, 9],
    });
  });

  test('names a shard that is cut short, even before the last', async () => {
    const failure = { code: 'truncated', message: expect.stringContaining('quantised-2.bin') };
    await expect(session.load(files({ 'quantised-2.bin': new Uint8Array(20) }))).rejects.toMatchObject(
      failure,
    );
  });

  test('names a weight that its manifest lacks', async () => {
    const json = Buffer.from(String(unzipped('tfjs/quantised.json.gz')).replace('y/bias', 'z/bias'));
    const failure = { code: 'format', message: expect.stringMatching(/"y".*bias/) };
    await expect(session.load(files({ 'model.json': json }))).rejects.toMatchObject(failure);
  });
});

test('a file of weights alone is no model, and a cut file says so', async () => {
  await expect(session.load(fixture('keras3/newer.weights.h5'))).rejects.toMatchObject({
    code: 'format',
    message: expect.stringContaining('restore'),
  });
  for (const bytes of [unzipped('keras3/policy.h5.gz'), unzipped('keras3/policy.keras.gz')]) {
    for (const size of [20, 1000, bytes.length - 1]) {
      await expect(session.load(bytes.subarray(0, size))).rejects.toMatchObject({ code: 'truncated' });
    }
  }
});
