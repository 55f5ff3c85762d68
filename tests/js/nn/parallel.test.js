const { nest, nn, ops, optim, spec } = require('reflexarc');

const { onnxFile } = require('../support/onnx-writer.js');
const {
  expectClose,
  expectError,
  expectTensors,
  numbers,
  randomTensor,
  seeded,
  useSession,
  valuesOf,
} = require('./support.js');

const fixture = useSession();
const linear = (inFeatures, outFeatures) => new nn.Linear(fixture.session, { inFeatures, outFeatures });
const sequential = (...steps) => new nn.Sequential(fixture.session, { steps });

class Gate extends nn.Layer {
  constructor(session, args) {
    super(session, args);
    this.addVariable('gain', { shape: [args.width] });
  }

  forward(x) {
    return ops.sub(ops.mul(x, ops.sigmoid(this.gain)), ops.mean(x, { dim: -1, keepdim: true }));
  }
}

/** Each maps rows of `width` to rows of `width`, which is even. */
function stepsFor(session, width) {
  const as =
    (...shape) =>
    (x) =>
      ops.reshape(x, [-1, ...shape]);
  const flatten = () => new nn.Flatten(session);
  const conv = { inChannels: 2, outChannels: 2, kernelSize: 3, padding: 'same' };
  const recurrent = { inputSize: width, hiddenSize: width };
  return [
    () => [linear(width, 5), 'gelu', linear(5, width)],
    () => [new nn.Linear(session, { inFeatures: width, outFeatures: width, layout: 'keras' }).singleton()],
    () => [new nn.LayerNorm(session, { normalizedShape: width }), 'softmax'],
    () => [new nn.BatchNorm(session, { numFeatures: width })],
    () => [new nn.GRU(session, recurrent)],
    () => [new nn.GRU(session, { ...recurrent, layout: 'keras', resetAfter: false })],
    () => [new nn.LSTM(session, { ...recurrent, numLayers: 2 })],
    () => [new Gate(session, { width })],
    () => [as(2, width / 2), new nn.Conv1d(session, conv), flatten()],
    () => [as(2, 1, width / 2), new nn.Conv2d(session, { ...conv, groups: 2 }), flatten()],
    () => [as(1, width), new nn.MaxPool1d(session, { kernelSize: 3, stride: 1, padding: 1 }), flatten()],
    () => [
      as(width / 2, 2),
      new nn.MultiheadAttention(session, { embedDim: 2, numHeads: 2, causal: true }),
      flatten(),
    ],
    () => [
      (x) => ops.argmax(x, -1),
      new nn.Embedding(session, { numEmbeddings: width, embeddingDim: width }),
    ],
    () => [new nn.Branch(session, { branches: [linear(width, width), 'tanh'] }), ([a, b]) => ops.mul(a, b)],
  ];
}

test.each(Array.from({ length: 42 }, (_, seed) => seed))(
  'makeParallel equals NaiveParallel: network %i',
  async (seed) => {
    const { session } = fixture;
    const random = seeded(seed);
    const [n, batch, width] = [1 + random.below(4), 1 + random.below(5), 2 + 2 * random.below(4)];
    const choices = stepsFor(session, width);
    const steps = [random.pick(choices), choices[seed % choices.length], random.pick(choices)].flatMap(
      (make) => make(),
    );
    if (seed % 3 === 0) steps.push((x) => ({ x, move: new nn.Normal({ loc: x, scale: ops.exp(x) }) }));
    const network = new nn.Sequential(session, { steps, inputSpec: spec.tensor([width]) });
    const [fast, naive] = [network.makeParallel(n), new nn.NaiveParallel(session, { network, n })];
    for (const [path, variable] of fast.namedVariables()) {
      if (variable.trainable || path.endsWith('mean')) variable.set(randomTensor(random, variable.shape));
    }
    (await session.restore(naive, await session.save(fast))).assertConsumed();
    expect([fast.outputSpec, fast.stateSpec]).toEqual([naive.outputSpec, naive.stateSpec]);
    const [act, reference] = [fast, naive].map((ensemble) => session.makeCallable(ensemble));
    for (const outer of [[batch], [batch, n], [batch]]) {
      const input = randomTensor(random, [...outer, width]);
      expectTensors(act(input), reference(input), 1e-4);
    }
  },
);

test('specs, names and variables are those of ALF', () => {
  const { session } = fixture;
  const network = sequential(linear(100, 30), linear(30, 40), linear(40, 50));
  const naive = new nn.NaiveParallel(session, { network, n: 4 });
  expect(naive).toMatchObject({ name: 'naive_parallel_Sequential', outputSpec: spec.tensor([4, 50]) });
  expect(naive.namedVariables().size).toBe(24);
  expect(session.makeCallable(naive)(spec.zeros(spec.tensor([100]), 6)).shape).toEqual([6, 4, 50]);
  const lstm = (inputSize, hiddenSize) => new nn.LSTM(session, { inputSize, hiddenSize });
  const pair = (size) => Array(2).fill(spec.tensor([4, size]));
  expect(sequential(lstm(2, 30), lstm(30, 40)).makeParallel(4).stateSpec).toEqual([pair(30), pair(40)]);
});

test('flat data is shared by the members, and another count of them is refused', () => {
  const network = linear(2, 1);
  const act = fixture.session.makeCallable(network.makeParallel(3));
  expect(act([1, 2, 3, 4, 5, 6]).shape).toEqual([3, 3, 1]);
  for (const shape of [
    [1, 4, 2],
    [1, 1, 2],
    [1, 1, 3, 2],
  ])
    expectError('shape', () => act(randomTensor(seeded(1), shape)));
  expectError('structure', () => network.makeParallel(0), /\bn\b/);
});

test('one member takes an ordinary checkpoint, with no recompile, and the others keep theirs', async () => {
  const { session } = fixture;
  const critic = new nn.Value(session, { inputSpec: spec.tensor([3]), hiddenSizes: [8] });
  const ensemble = critic.makeParallel(3);
  const act = session.makeCallable(ensemble, { profile: true });
  const before = numbers(act([1, 2, 3]));
  expect(new Set(before).size).toBe(3);
  await session.restore(ensemble.member(1), await session.save(critic));
  expectClose(act([1, 2, 3]), before.with(1, numbers(session.makeCallable(critic)([1, 2, 3]))[0]), 1e-7);
  expect(act.profile.compilations).toBe(1);
  expect(await session.save(ensemble.member(1))).toEqual(await session.save(critic));
  for (const index of [3, -1, 0.5, '1']) expectError('index', () => ensemble.member(index));
});

test('an ensemble trains as its members would, and ensembles nest', async () => {
  const { session } = fixture;
  const network = sequential(linear(2, 3), 'tanh', linear(3, 1));
  const [fast, naive] = [network.makeParallel(2), new nn.NaiveParallel(session, { network, n: 2 })];
  await session.restore(naive, await session.save(fast));
  for (const ensemble of [fast, naive]) {
    const loss = ops.sum(
      ops.square(
        ensemble.forward([
          [1, 2],
          [-1, 3],
        ])[0],
      ),
    );
    const step = session.makeCallable({
      updates: new optim.Sgd(session, { learningRate: 0.1 }).updates(loss),
    });
    step();
    step();
  }
  const expected = valuesOf(naive);
  for (const [path, variable] of fast.namedVariables()) expectClose(variable.get(), expected[path]);

  const nested = fast.makeParallel(3);
  const all = session.makeCallable(nested)([1, 2]);
  expect(all.shape).toEqual([1, 3, 2, 1]);
  expectClose(session.makeCallable(nested.member(2))([1, 2]), numbers(all).slice(4));
});

test('members draw samples of their own', () => {
  const noise = nn.wrap(fixture.session, (x) => new nn.Normal({ loc: x, scale: 1 }).sample(), {
    inputSpec: spec.tensor([]),
  });
  expect(new Set(numbers(fixture.session.makeCallable(noise.makeParallel(3))([0, 0]))).size).toBe(6);
});

describe('a model exported at batch 1', () => {
  const file = onnxFile({
    nodes: ['flat = Reshape(x, row)', 'sum = Gemm(flat, w, h)', 'next = Tanh(sum)', 'y = Softmax(next)'],
    weights: {
      row: { dtype: 'int64', shape: [2], data: [1, 2] },
      w: { shape: [2, 2], data: [1, -2, 0.5, 3] },
    },
    inputs: { x: ['float32', 1, 2], h: ['float32', 1, 2] },
    outputs: { y: ['float32', 1, 2], next: ['float32', 1, 2] },
  });
  const load = () => fixture.session.load(file, { state: { h: 'next' } });

  test('runs a crowd through nn.batched, with state for each agent and the same weights', async () => {
    const { session } = fixture;
    const model = await load();
    const crowd = nn.batched(model);
    expect([model.hasBatchAxis, crowd.hasBatchAxis, nn.batched(crowd) === crowd]).toEqual([
      false,
      true,
      true,
    ]);
    expect([...crowd.namedVariables()]).toEqual([...model.namedVariables()]);
    const act = session.makeCallable(crowd);
    const agents = [0, 1, 2].map(() => session.makeCallable(model));
    const random = seeded(5);
    for (let step = 0; step < 4; step++) {
      const x = randomTensor(random, [3, 1, 2]);
      const data = agents.flatMap((agent, i) => numbers(agent({ x: x.data.subarray(2 * i, 2 * i + 2) }).y));
      expectTensors(act({ x }), { y: { shape: [3, 1, 2], data } });
      act.reset([step % 3]);
      agents[step % 3].reset();
    }
  });

  test('makes an ensemble whose members start with its weights', async () => {
    const { session } = fixture;
    const model = await load();
    const ensemble = model.makeParallel(2);
    ensemble.member(1).w.set([0, 0, 0, 0]);
    const alone = numbers(session.makeCallable(model)({ x: [1, 2] }).y);
    const together = session.makeCallable(ensemble)({ x: [1, 2] });
    expect(nest.flatten(together)[0].shape).toEqual([1, 2, 1, 2]);
    expectClose(together.y, [...alone, 0.5, 0.5]);
  });
});
