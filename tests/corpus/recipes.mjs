// Usage: node tests/corpus/recipes.mjs CORPUS
// Follows the recipes of the docs on real files, which are too large to commit.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';

import { createSession, nn, spec } from '../../dist/index.js';

const folder = path.resolve(process.argv[2], 'checkpoints');
const session = await createSession();

const floatsOf = ({ base64 }) => new Float32Array(Uint8Array.from(Buffer.from(base64, 'base64')).buffer);

/** From [batch, time, size] to the flat [batch, size] of one time step. */
function atTime(tensor, time) {
  const [, times, size] = tensor.shape;
  return floatsOf(tensor).filter((_, i) => Math.floor(i / size) % times === time);
}

function assertClose(actual, expected) {
  assert.equal(actual.length, expected.length);
  expected.forEach((value, i) =>
    assert.ok(Math.abs(actual[i] - value) < 2e-5, `${actual[i]} is not ${value}`),
  );
}

for (const { name, Recurrent, sizes, operations } of [
  { name: 'made-tf-keras-dense-gru', Recurrent: nn.GRU, sizes: [6, 13, 13, 4], operations: [1, 3, 4] },
  { name: 'made-tf-keras-dense-lstm', Recurrent: nn.LSTM, sizes: [4, 8, 16, 3], operations: [1, 4, 5] },
]) {
  await test(`${name} gives TensorFlow's steps`, async () => {
    const layout = 'keras';
    const model = new nn.Sequential(session, {
      inputSpec: spec.tensor([sizes[0]]),
      steps: [
        new nn.Linear(session, { inFeatures: sizes[0], outFeatures: sizes[1], activation: 'relu', layout }),
        new Recurrent(session, { inputSize: sizes[1], hiddenSize: sizes[2], layout }),
        new nn.Linear(session, { inFeatures: sizes[2], outFeatures: sizes[3], layout }),
      ],
    });
    await session.restore(model, path.join(folder, name, 'ckpt.index'), {
      prefix: 'model._operations.',
      rename: (key) => key.replace(/^(\d+)\.(cell\.|_)?/, (_, at) => `${operations.indexOf(Number(at))}.`),
    });
    const step = session.makeCallable(model);
    const { steps } = JSON.parse(fs.readFileSync(path.join(folder, name, 'case.json'), 'utf8'));
    assert.ok(steps.length > 1);
    for (const { inputs, outputs } of steps) {
      for (let time = 0; time < inputs.x.shape[1]; time++) {
        assertClose(step(atTime(inputs.x, time)).data, atTime(outputs.y, time));
      }
    }
  });
}

await test("rsl_rl's humanoid gives PyTorch's actions", async () => {
  const linear = (inFeatures, outFeatures) => new nn.Linear(session, { inFeatures, outFeatures });
  const rnn = new nn.GRU(session, { inputSize: 41, hiddenSize: 64 });
  const actor = new nn.Sequential(session, {
    steps: [linear(64, 128), 'elu', linear(128, 128), 'elu', linear(128, 128), 'elu', linear(128, 10)],
  });
  await session.restore(
    { memory_a: { rnn }, actor },
    path.join(folder, 'torch-rsl-rl-humanoid/model_19999.pt'),
    {
      prefix: 'model_state_dict.',
      defer: false,
    },
  );
  const step = session.makeCallable(
    new nn.Sequential(session, { inputSpec: spec.tensor([41]), steps: [rnn, actor] }),
  );
  const obs = Float32Array.from({ length: 41 }, (_, i) => i / 41 - 0.5);
  // Printed by tests/fixtures/recipes/make_rsl_rl.py.
  for (const expected of [
    [0.692782, 0.279019, 0.181346, 0.880071, 0.18063, 1.225121, 2.1251, 1.976647, 0.409956, -0.349339],
    [0.676384, 0.394857, -0.135566, 0.856888, 0.608343, 1.20131, 2.460933, 2.856626, 0.527228, 0.118092],
  ]) {
    assertClose(step(obs).data, expected);
  }
});

// The case's frames are VecNormalize's output: the older ones of its first step are the pickle's `old_obs`, normalised.
await test('an agent behind VecFrameStack and VecNormalize takes raw frames, or normalised ones', async () => {
  const place = path.resolve(process.argv[2], 'reports/sb3/vn-stack-outer');
  const { model, normalize, steps } = JSON.parse(fs.readFileSync(path.join(place, 'case.json'), 'utf8'));
  // From `obs_rms` of that pickle.
  const [mean, variance] = [
    [0.394734, 0.369603, 0.896793],
    [2.472371, 1.876413, 1.355098],
  ];
  const toRaw = (x, at) => x * Math.sqrt(variance[at % 3]) + mean[at % 3];
  for (const [options, frameOf] of [
    [{ normalize: path.join(place, normalize) }, toRaw],
    [{}, (x) => x],
  ]) {
    const act = session.makeCallable(await session.load(path.join(place, model), options));
    for (const { inputs, outputs } of steps)
      assertClose(act(floatsOf(inputs.obs).map(frameOf)).action.data, floatsOf(outputs.action));
  }
});
