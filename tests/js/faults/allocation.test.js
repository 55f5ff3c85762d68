// Memory runs out at one point after another of each kind of work. The result is `limit`, nothing has changed, and the
// session works on. REFLEXARC_EVERY_ALLOCATION=1 tries every point, and not a seeded sample.
const fs = require('node:fs');
const path = require('node:path');
const { createSession, nn, ops, optim, ReflexarcError, spec } = require('reflexarc');

const { onnxFile } = require('../support/onnx-writer.js');
const { numbers, seeded, valuesOf } = require('../nn/support.js');
const { sessionThatRunsOut, withAddOnOf } = require('./failing-malloc.js');

const POINTS = process.env.REFLEXARC_EVERY_ALLOCATION ? Infinity : 40;
const bytesOf = (name) => fs.readFileSync(path.join(__dirname, '../../fixtures', name));

function networkOf(session) {
  return new nn.Value(session, {
    inputSpec: spec.tensor([2]),
    hiddenSizes: [3],
    rnn: { type: 'gru', hiddenSize: 2 },
  });
}

async function restoring(session, format) {
  const files = await session.save(networkOf(session), { format });
  return () => {
    const network = networkOf(session);
    valuesOf(network);
    return { work: () => session.restore(network, files), observe: () => valuesOf(network), made: [network] };
  };
}

const loading = (bytes) => (session) => () => ({ work: async () => (await session.load(bytes)).dispose() });

/** A file for each add-on that reads one. */
const ADD_ONS = {
  torch: bytesOf('torch/files/Policy-scripted.pt'),
  keras: bytesOf('keras/keras3/policy.keras'),
  tensorflow: bytesOf('tensorflow/graphs/policy.pb'),
  tflite: bytesOf('tensorflow/lite/policy.tflite'),
  'onnx-extras': onnxFile({ inputs: { x: ['int32', 2] }, nodes: ['y = BitwiseNot(x)'] }),
};

/** Each gives a function that sets up one try: the `work`, and what to `observe` that a failure must not change. */
const KINDS = {
  'building a network': (session) => () => ({ work: () => networkOf(session).makeParallel(2).dispose() }),
  'loading ONNX': loading(bytesOf('recipes/gru.onnx')),
  'loading a Stable-Baselines3 zip': loading(bytesOf('sb3/ppo.zip')),
  ...Object.fromEntries(
    Object.entries(ADD_ONS).map(([name, bytes]) => [`loading with the ${name} add-on`, loading(bytes)]),
  ),
  'restoring through an add-on': async (session) => {
    const model = await session.load(ADD_ONS.keras);
    const [first, newer] = [await session.save(model), bytesOf('keras/keras3/newer.weights.h5')];
    return async () => {
      await session.restore(model, first);
      return { work: () => session.restore(model, newer), observe: () => valuesOf(model) };
    };
  },
  compiling: (session) => () => {
    const network = networkOf(session);
    const act = session.makeCallable(network);
    act.state = [[0.5, -0.5]];
    return { work: () => session.compile(act), observe: () => numbers(act.state), made: [act, network] };
  },
  'a first call with threads': (session) => {
    const layer = new nn.Linear(session, { inFeatures: 128, outFeatures: 128 });
    const total = session.variable(0);
    const x = session.placeholder({ shape: [null, 128] });
    return () => {
      const add = session.makeCallable({ inputs: x, outputs: total.assignAdd(ops.sum(layer.forward(x))) });
      return { work: () => add(new Float32Array(128 * 128)), observe: () => total.get(), made: [add] };
    };
  },
  'a first write into a variable, in a branch': (session) => {
    const [v, x] = [session.variable([1, 2, 3]), session.placeholder({ shape: [1] })];
    const written = ops.cond(
      ops.gt(x, 0),
      () => v.scatterNdAdd([[1]], x),
      () => v.read(),
    );
    return () => {
      const add = session.makeCallable({ inputs: x, outputs: ops.sum(written) });
      return { work: () => add([1]), observe: () => numbers(v.get()), made: [add] };
    };
  },
  'reading a pickle': (session) => () => ({
    work: () => session.readCheckpoint(bytesOf('recipes/checkpoint.pt')),
  }),
  'restoring safetensors': (session) => restoring(session, 'safetensors'),
  'restoring a TensorFlow checkpoint': (session) => restoring(session, 'tensorflow'),
  saving: (session) => () => {
    const network = networkOf(session);
    return {
      work: () => Promise.all([session.save(network), session.save(network, { format: 'tensorflow' })]),
      made: [network],
    };
  },
  'making a callable': (session) => {
    const network = networkOf(session);
    return () => ({ work: () => session.makeCallable(network).dispose() });
  },
  'a first call, with state': (session) => () => {
    const network = networkOf(session);
    const act = session.makeCallable(network);
    act.state = [[0.5, -0.5]];
    return { work: () => act([1, 2]), observe: () => numbers(act.state), made: [act, network] };
  },
  'a call after new weights': (session) => {
    const network = networkOf(session);
    const act = session.makeCallable(network);
    return () => {
      act([1, 2]);
      network.head.weight.set([1, 2]);
      return { work: () => act([[1n, 2n]]), observe: () => numbers(act.state) };
    };
  },
  'a first step of training': (session) => () => {
    const layer = new nn.Linear(session, { inFeatures: 2, outFeatures: 1 });
    const optimizer = new optim.Adam(session);
    const x = session.placeholder({ shape: [null, 2] });
    const loss = ops.cond(
      ops.gt(ops.sum(x), 0),
      () => ops.mseLoss(layer.forward(x), 1),
      () => 0,
    );
    const train = session.makeCallable({ inputs: x, outputs: loss, updates: optimizer.updates(loss) });
    const all = Object.assign(new nn.Module(session), { layer, optimizer });
    return { work: () => train([1, 2]), observe: () => valuesOf(all), made: [train, layer] };
  },
};

/** All of them if they are few; else the first and last, where the changes are made, and a sample of the rest. */
function pointsAmong(count) {
  if (count <= 2 * POINTS) return Array.from({ length: count }, (_, i) => i);
  const random = seeded(count);
  const ends = Array.from({ length: POINTS / 2 }, (_, i) => [i, count - 1 - i]).flat();
  return [...ends, ...Array.from({ length: POINTS }, () => random.below(count))];
}

test.each(Object.entries(KINDS))(
  '%s',
  async (kind, prepare) => {
    const { session, failAfter, heal } = await sessionThatRunsOut({ threads: /threads/.test(kind) ? 2 : 1 });
    const setUp = await prepare(session);
    const attempt = async (allowed) => {
      const { work, observe, made = [] } = await setUp();
      const before = observe?.();
      failAfter(allowed);
      const error = await (async () => void (await work()))().catch((thrown) => thrown);
      const used = allowed - heal();
      if (error) {
        const outcome =
          error instanceof ReflexarcError && error.code === 'limit' ? 'limit' : (error.stack ?? error);
        expect({ allowed, outcome, values: observe?.() }).toEqual({
          allowed,
          outcome: 'limit',
          values: before,
        });
        await work();
      }
      for (const item of made) item.dispose();
      return { used, hasFailed: !!error };
    };
    await attempt(1e9);
    const points = pointsAmong((await attempt(1e9)).used);
    let failures = 0;
    for (const point of points) failures += (await attempt(point)).hasFailed;
    expect(failures).toBeGreaterThan(0.8 * points.length);
    session.close();
  },
  POINTS === Infinity ? 3600_000 : undefined,
);

test.each([...Object.keys(ADD_ONS), 'compiler'])(
  'the %s add-on may run out of its own memory',
  async (name) => {
    const session = await createSession();
    const act = session.makeCallable(networkOf(session));
    const work = () => (name === 'compiler' ? session.compile(act) : session.load(ADD_ONS[name]));
    // The first 16 pages are its stack.
    const outcomes = [];
    for (let pages = 16; outcomes.at(-1) !== 'done' && pages < 64; pages++)
      outcomes.push(
        await withAddOnOf(name, pages, work).then(
          () => 'done',
          (error) => error.code ?? error,
        ),
      );
    expect([...new Set(outcomes)]).toEqual(['limit', 'done']);
    session.close();
  },
);

// Exceptions then come from a small store of their own, which many of them must not wear out.
test('errors go on coming out while memory stays full, at point after point', async () => {
  const { session, failAfter, heal } = await sessionThatRunsOut();
  const layer = new nn.Linear(session, { inFeatures: 32, outFeatures: 32 });
  const x = session.placeholder({ shape: [null, 32] });
  const outputs = session.variable(0).assignAdd(ops.sum(layer.forward(x)));
  const [obs, outcomes] = [new Float32Array(128 * 32), new Set()];
  for (let allowed = 0; !outcomes.has('done') && outcomes.size < 2; allowed++) {
    const add = session.makeCallable({ inputs: x, outputs });
    failAfter(allowed);
    try {
      add(obs);
      outcomes.add('done');
    } catch (error) {
      outcomes.add(error.code);
    }
    heal();
    add(obs);
    add.dispose();
  }
  expect([...outcomes]).toEqual(['limit', 'done']);
  session.close();
});

test('releasing allocates nothing', async () => {
  const { session, failAfter, heal } = await sessionThatRunsOut();
  const model = await session.load(bytesOf('recipes/gru.onnx'));
  const networks = [model, ...Array.from({ length: 100 }, () => networkOf(session))];
  const x = session.placeholder({ shape: [] });
  const chain = Array.from({ length: 3000 }).reduce((y) => ops.sin(y), x);
  const callables = [
    ...networks.map((network) => session.makeCallable(network)),
    session.makeCallable({ inputs: x, outputs: chain }),
  ];
  callables[1]([1, 2]);
  callables.at(-1)(1);
  const before = session.memory().usedBytes;
  failAfter(1e9);
  for (const item of [...networks, ...callables]) item.dispose();
  expect(heal()).toBe(1e9);
  expect(session.memory().usedBytes).toBeLessThan(before / 2);
});
