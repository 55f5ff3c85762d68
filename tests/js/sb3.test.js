const fs = require('node:fs');
const path = require('node:path');

const { createSession, ops } = require('reflexarc');
const cases = require('../fixtures/sb3/expected.json');

const ARRAYS = {
  float32: Float32Array,
  float64: Float64Array,
  int8: Int8Array,
  int16: Int16Array,
  int64: Int32Array,
};
const SAMPLES = 20000;

const pathOf = (name) => path.join(__dirname, '../fixtures/sb3', name);
const count = (shape) => shape.reduce((product, size) => product * size, 1);

function tensorOf({ dtype, shape, data }) {
  return {
    shape,
    data: data
      ? ARRAYS[dtype].from(data)
      : Uint8Array.from({ length: count(shape) }, (_, at) => (at * at) % 251),
  };
}
const inputsOf = (step) =>
  Object.fromEntries(Object.entries(step.inputs).map(([key, value]) => [key, tensorOf(value)]));

function expectAction({ action }, { action: expected }) {
  expect([action.dtype, action.shape]).toEqual([
    expected.dtype === 'int64' ? 'int32' : 'float32',
    expected.shape,
  ]);
  expected.data.forEach((value, at) =>
    expect(Math.abs(action.data[at] - value)).toBeLessThan(2e-5 * (1 + Math.abs(value))),
  );
}

let session;
beforeAll(async () => {
  session = await createSession({ seed: 1 });
});
afterAll(() => session.close());

const load = (name, options) =>
  session.load(pathOf(`${name}.zip`), {
    normalize: cases[name]?.normalize && pathOf(cases[name].normalize),
    ...options,
  });

test.each(Object.keys(cases))('%s acts as predict(deterministic=True)', async (name) => {
  const act = session.makeCallable(await load(name));
  for (const step of cases[name].steps) expectAction(act(inputsOf(step)), step);
});

test.each(Object.keys(cases).filter((name) => cases[name].samples))(
  '%s samples as predict does',
  async (name) => {
    const { steps, samples } = cases[name];
    const { shape, data } = tensorOf(steps[0].inputs.obs);
    const width = count(shape.slice(1));
    const crowd = data.constructor.from({ length: SAMPLES * width }, (_, at) => data[at % width]);
    const act = session.makeCallable(await load(name), { action: 'sample' });
    const { action } = act({ obs: crowd });
    samples.mean.forEach((mean, column) => {
      const values = [...action.data].filter((_, at) => at % samples.mean.length === column);
      const found = values.reduce((sum, value) => sum + value) / SAMPLES;
      const spread = Math.sqrt(values.reduce((sum, value) => sum + (value - found) ** 2, 0) / SAMPLES);
      const deviation = samples.deviation[column];
      // Five standard errors of the difference between two such means.
      expect(Math.abs(found - mean)).toBeLessThan(5 * deviation * Math.sqrt(2 / SAMPLES) + 2e-4);
      expect(Math.abs(spread - deviation)).toBeLessThan(0.06 * deviation + 0.01);
    });
  },
);

test('channelsFirst takes the images that PyTorch would', async () => {
  const [step] = cases['ppo-cnn'].steps;
  const { shape, data } = tensorOf(step.inputs.obs);
  const [, height, width, channels] = shape;
  const planes = data.map((_, at) => {
    const [pixel, plane] = [at % (height * width), Math.floor(at / (height * width))];
    return data[(Math.floor(plane / channels) * height * width + pixel) * channels + (plane % channels)];
  });
  const policy = await load('ppo-cnn', { channelsFirst: true });
  expect(policy.inputSpec.obs).toMatchObject({ dtype: 'uint8', shape: [channels, height, width] });
  expectAction(session.makeCallable(policy)({ obs: planes }), step);
});

test('a recurrent agent starts afresh after reset', async () => {
  const policy = await load('recurrent');
  const act = session.makeCallable(policy);
  expect(policy.isRnn).toBe(true);
  for (let episode = 0; episode < 2; episode++, act.reset()) {
    for (const step of cases.recurrent.steps) expectAction(act(inputsOf(step)), step);
  }
});

test('another zip of the agent restores into it, and a copy keeps its own weights', async () => {
  const policy = await load('ppo');
  const [act, copied] = [policy, policy.copy()].map((network) => session.makeCallable(network));
  const [[before], [after]] = [cases.ppo.steps, cases['ppo-retrained'].steps];
  expectAction(act(inputsOf(before)), before);
  (await session.restore(policy, pathOf('ppo-retrained.zip'))).assertConsumed();
  expectAction(act(inputsOf(after)), after);
  expectAction(copied(inputsOf(before)), before);
  expect([...policy.namedVariables().keys()]).toEqual([
    ...(await session.readCheckpoint(pathOf('ppo.zip'))).keys(),
  ]);
});

test('a shared feature extractor is one set of variables, which restore and save', async () => {
  const policy = await load('ppo-cnn');
  const names = [...policy.namedVariables().keys()];
  expect(names.filter((name) => name.endsWith('cnn.0.weight'))).toEqual(['features_extractor.cnn.0.weight']);
  (await session.restore(policy, pathOf('ppo-cnn.zip'))).assertConsumed();
  (await session.restore(policy, await session.save(policy))).assertConsumed();
});

test('gradients reach the observation', async () => {
  const policy = await load('sac');
  const obs = session.placeholder({ shape: [1, 3] });
  const total = ops.sum(policy.forward({ obs })[0].action);
  const f = session.makeCallable({ inputs: obs, outputs: [total, ops.gradients(total, obs)] });
  const slope = (f([0.31, 0.2, -0.5])[0] - f([0.29, 0.2, -0.5])[0]) / 0.02;
  expect(f([0.3, 0.2, -0.5])[1].data[0]).toBeCloseTo(slope, 2);
});

test('normalize may name one of the files given', async () => {
  const files = Object.fromEntries(
    ['ppo-normalized.pkl', 'ppo-normalized.zip'].map((name) => [name, fs.readFileSync(pathOf(name))]),
  );
  const act = session.makeCallable(await session.load(files, { normalize: 'ppo-normalized.pkl' }));
  const [step] = cases['ppo-normalized'].steps;
  expectAction(act(inputsOf(step)), step);
});

test('a discrete observation outside its space is an error', async () => {
  const act = session.makeCallable(await load('ppo-discrete'));
  for (const value of [6, -1])
    expect(() => act({ obs: [value] })).toThrow(expect.objectContaining({ code: 'index' }));
});

test.each([
  ['custom', {}, 'unsupported', /training\.OwnPolicy.*Softshrink.*training\.OwnExtractor/],
  ['ppo-discrete', { normalize: pathOf('ppo-normalized.pkl') }, 'mismatch', /ppo-normalized\.pkl.*\[3\]/],
  ['ppo', { normalize: pathOf('ppo-dict.pkl') }, 'mismatch', /other observations/],
  ['ppo', { normalize: pathOf('ppo.zip') }, 'format', /VecNormalize/],
  ['ppo', { normalize: pathOf('absent.pkl') }, 'fetch', /absent\.pkl/],
  ['ppo', { state: { a: 'b' } }, 'structure', /ONNX/],
])('%s with bad case %# is refused', async (name, options, code, message) => {
  await expect(load(name, options)).rejects.toMatchObject({ code, message: expect.stringMatching(message) });
});
