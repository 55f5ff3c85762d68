const fs = require('node:fs');

const { nest, nn } = require('reflexarc');

const cases = require('../../fixtures/sb3/variants/expected.json');
const { closeTo, failure, fixture, withSession } = require('./support.js');

const tools = withSession();
const pathOf = (name) => fixture(`sb3/variants/${name}`);
const load = (name, options) =>
  tools.session.load(pathOf(`${name}.zip`), {
    normalize: fs.existsSync(pathOf(`${name}.pkl`)) ? pathOf(`${name}.pkl`) : undefined,
    ...options,
  });

function probabilities({ shape, data }) {
  const count = shape.at(-1);
  const sumAround = (at) =>
    data
      .subarray(at - (at % count))
      .slice(0, count)
      .reduce((sum, x) => sum + Math.exp(x), 0);
  return Array.from(data, (logit, at) => Math.exp(logit) / sumAround(at));
}

test.each(Object.entries(cases))(
  '%s gives what Stable-Baselines3 gives',
  async (name, { inputs, outputs }) => {
    const policy = await load(name, {
      outputs: [...new Set(Object.keys(outputs).map((path) => path.split('.')[0]))],
    });
    expect(policy.inputSpec).toEqual({ obs: expect.objectContaining({ shape: inputs.obs.shape.slice(1) }) });
    const results = tools.session.makeCallable(policy)(inputs);
    const at = (path) => path.split('.').reduce((parent, key) => parent[key], results);
    for (const [path, expected] of Object.entries(outputs)) {
      const got = path.endsWith('probs')
        ? probabilities(at(path.replace('probs', 'logits')))
        : [...at(path).data];
      expect([path, got]).toEqual([path, closeTo(expected, 4)]);
    }
  },
);

test.each(['categorical', 'choices', 'sac'])(
  'the mode of the distribution of %s is its action',
  async (name) => {
    const policy = await load(name, { outputs: ['action', 'distribution'] });
    const { action, distribution } = tools.session.makeCallable(policy, { action: 'mode' })(
      cases[name].inputs,
    );
    const columns = nest.flatten(distribution);
    expect(columns[0].dtype).toBe(action.dtype);
    const modes = Array.from(
      action.data,
      (_, at) => columns[at % columns.length].data[Math.floor(at / columns.length)],
    );
    expect(modes).toEqual(closeTo(action.data));
  },
);

test('a masked action is never sampled', async () => {
  const { inputs } = cases.masked;
  const act = tools.session.makeCallable(await load('masked'), { action: 'sample' });
  for (let call = 0; call < 50; call++) {
    expect(
      Array.from(act(inputs).action.data, (choice, row) => inputs.action_masks.data[3 * row + choice]),
    ).toEqual([1, 1]);
  }
});

test('an output that the agent does not have is refused, with those that it has', async () => {
  await expect(load('dqn', { outputs: ['value'] })).rejects.toEqual(
    failure('structure', /"value".*action, qValues/),
  );
});

test.each(
  fs
    .readdirSync(fixture('sb3/activations'))
    .map((file) => file.replace('.zip', ''))
    .filter((name) => !/PReLU|Tanhshrink/.test(name)),
)("an agent's %s is the activation that layers have under that name", async (name) => {
  const { session } = tools;
  const activation = name.toLowerCase().replace(/(?<=^(hard|log|leaky))./, (letter) => letter.toUpperCase());
  const outputs = ['mlp_extractor.policy_net.0', 'action_net'];
  const policy = await session.load(fixture(`sb3/activations/${name}.zip`), { outputs });
  const got = session.makeCallable(policy)([
    [-9, 2, 7],
    [8, -6, 0.5],
  ]);
  const head = new nn.Linear(session, { inFeatures: 4, outFeatures: 2 });
  await session.restore(head, fixture(`sb3/activations/${name}.zip`), { prefix: 'action_net.' });
  const rest = new nn.Sequential(session, {
    steps: [activation, head],
    inputSpec: { shape: [4], dtype: 'float32' },
  });
  expect([...session.makeCallable(rest)(got[outputs[0]]).data]).toEqual(closeTo(got.action_net.data, 4));
});

test('a tensor that no layer takes is refused', async () => {
  await expect(load('stray')).rejects.toEqual(failure('unsupported', /"gain"/));
});

test('metadata says whether the agent was trained behind VecNormalize', async () => {
  expect((await load('stacked')).metadata.vec_normalize).toBe('true');
  // An off-policy agent that has learned keeps a raw observation in any case.
  for (const name of ['normal', 'dqn-trained'])
    expect((await load(name)).metadata.vec_normalize).toBeUndefined();
});

test('an agent restores from a zip whose parts were compiled', async () => {
  const policy = await load('normal');
  (await tools.session.restore(policy, pathOf('compiled.zip'))).assertConsumed();
  const { inputs, outputs } = cases.compiled;
  expect([...tools.session.makeCallable(policy)(inputs.obs).action.data]).toEqual(closeTo(outputs.action, 4));
});
