// A compiled model is called as its callable is, and gives the same bits and error codes.
const path = require('node:path');

const { nn, ops, optim, spec } = require('reflexarc');
const { loadSync } = require('reflexarc/run');

const { pendulum } = require('../../fixtures/demo/expected.json');
const { onnxFile } = require('../support/onnx-writer.js');
const { noise, open, outcomeOf, twins } = require('./support.js');

const inRepository = (file) => path.join(__dirname, '../../..', file);

let session;
beforeEach(async () => (session = await open()));
afterEach(() => session.close());

const define = (inputs, build, options) =>
  session.makeCallable({ inputs, outputs: build(inputs), ...options });
const input = (shape, dtype) => session.placeholder({ shape, dtype });

class Memory extends nn.Network {
  constructor(session, args) {
    super(session, args, { inputSpec: { obs: spec.tensor([3]) }, stateSpec: spec.tensor([5]) });
    this.gru = new nn.GRU(session, { inputSize: 3, hiddenSize: 5 });
  }

  forward({ obs }, state) {
    const [y, next] = this.gru.forward(obs, state);
    return [{ action: y }, next];
  }
}

describe('shapes', () => {
  test("a policy gives onnxruntime's action, and takes any batch size", async () => {
    const network = await session.load(inRepository('demo/public/policies/pendulum.onnx'));
    const act = session.makeCallable(network);
    const { model, both } = await twins(session, act);
    expect(model({ obs: pendulum.obs }).torque.data[0]).toBeCloseTo(pendulum.torque, 5);
    for (const rows of [2, 1, 0, 300, 7, 7, 5000, 1]) both((f) => f({ obs: noise(3 * rows, rows) }));
    expect([model.inputSpec, model.outputSpec, model.metadata]).toEqual([
      act.inputSpec,
      act.outputSpec,
      network.metadata,
    ]);
  });

  test('a graph that mixes rows takes the sizes of its examples, and no other', async () => {
    const centre = define(input([null, 2]), (x) => ops.sub(x, ops.mean(x, 0)));
    await expect(session.compile(centre)).rejects.toMatchObject({ code: 'shape', message: /example/ });
    const { model, both } = await twins(session, centre, { examples: [noise(6), noise(10)] });
    for (const count of [6, 10, 6]) both((f) => f(noise(count, 3)));
    expect(outcomeOf(() => model(noise(8)))).toBe('throws shape');
    both((f) => f(noise(6, 4)));
  });

  test('a size that is not the batch comes from an example, and the batch stays free', async () => {
    const total = define(input([null, null]), (x) => ops.sum(ops.tanh(x), 1));
    await expect(session.compile(total)).rejects.toMatchObject({ code: 'shape' });
    const shaped = (rows, length) => ({ shape: [rows, length], data: noise(rows * length) });
    const { model, both } = await twins(session, total, { examples: [shaped(1, 4), shaped(2, 9)] });
    for (const sizes of [
      [1, 4],
      [6, 4],
      [2, 9],
      [1, 9],
    ])
      both((f) => f(shaped(...sizes)));
    expect(outcomeOf(() => model(shaped(1, 5)))).toBe('throws shape');
  });

  test('a value that decides a shape must be that of an example', async () => {
    const inputs = { x: ['float32', 6], to: ['int64', 2] };
    const act = session.makeCallable(await session.load(onnxFile({ inputs, nodes: ['y = Reshape(x, to)'] })));
    const call = (to) => ({ x: noise(6), to });
    const { model, both } = await twins(session, act, {
      examples: [call([2, 3]), call([6, 1]), call([2, 3])],
    });
    for (const to of [
      [6, 1],
      [2, 3],
      [2, 3],
      [6, 1],
    ])
      both((f) => f(call(to)));
    expect(outcomeOf(() => model(call([3, 2])))).toBe('throws shape');
  });

  test('an ensemble takes one input for all members, or by example one for each', async () => {
    const act = session.makeCallable(new Memory(session, {}).makeParallel(4));
    const each = (rows) => ({ obs: { shape: [rows, 4, 3], data: noise(12 * rows) } });
    const { both } = await twins(session, act, { examples: [each(1)] });
    for (const call of [{ obs: noise(6) }, each(2), { obs: noise(6, 2) }]) both((f) => f(call));
  });

  test('a trace takes the forms of its examples', async () => {
    const scaled = session.trace((x, y) => ops.div(ops.mul(x, y), ops.sum(x)));
    await expect(session.compile(scaled)).rejects.toMatchObject({ code: 'shape' });
    const { model, both } = await twins(session, scaled, {
      examples: [
        [[1, 2], 3],
        [[[1], [2], [3]], 4],
      ],
    });
    both((f) => f([5, 6], 2));
    both((f) => f([[4], [5], [6]], 2));
    expect(outcomeOf(() => model([1, 2, 3], 1))).toBe('throws shape');
  });
});

describe('arguments', () => {
  const FORMS = [
    [1, 0, 1, 1],
    [
      [1, 0],
      [0, 1],
      [1, 1],
    ],
    [Uint8Array.of(1, 0), Uint8Array.of(0, 1)],
    [true, false],
    [1n, 0n],
    [0.5, 300],
    [2 ** 31, -1],
    [1, 0, 1],
    [[1, 0], [1]],
    [[1, 0, 1]],
    [[[1, 0]]],
    [],
    ['1', '0'],
    [null, 1],
    1,
    'text',
    null,
    undefined,
    { obs: [1, 0] },
    ...[
      Float32Array,
      Float64Array,
      Int8Array,
      Uint8Array,
      Uint8ClampedArray,
      Int16Array,
      Int32Array,
      Uint32Array,
    ].map((Data) => Data.of(1, 0, 2, 100)),
    BigInt64Array.of(1n, 0n),
    { shape: [1, 2], data: [1, 0] },
    { shape: [2], data: [1, 0] },
    { shape: [2, 2], data: [1, 0] },
    { shape: [null, 2], data: [1, 0] },
    { shape: [1, 2], data: Uint8Array.of(1, 2), dtype: 'bool' },
    { shape: [1, 2], data: Uint8Array.of(1, 0), dtype: 'int32' },
    { shape: [1, 2], data: [1, 0], dtype: 'float64' },
    { shape: [1, 2], data: [1, 0], dtype: 'complex' },
    { shape: [1, 2], data: Uint16Array.of(0x3c00, 0xc500), dtype: 'float16' },
  ];

  describe.each([false, true])('with allowInputDowncast %s', (allowInputDowncast) => {
    test.each(['float32', 'float64', 'int8', 'uint8', 'int32', 'int64', 'bool'])(
      'every form for %s',
      async (dtype) => {
        const same = define(input([null, 2], dtype), (x) => ops.flip(x, 1), { allowInputDowncast });
        const { both } = await twins(session, same);
        // The second time, a form may take the quick way in.
        for (const form of FORMS.flatMap((form) => [form, form]))
          both((f) => [form, outcomeOf(() => f(form))]);
      },
    );
  });

  test('nests, scalars and null results', async () => {
    const inputs = [{ a: input([]), b: [input([], 'int64')] }, input([], 'bool')];
    const f = define(inputs, ([{ a, b }, c]) => ({
      é: [ops.neg(a), null],
      b: ops.add(b[0], 1),
      c: ops.logicalNot(c),
    }));
    const { both } = await twins(session, f);
    expect(both((g) => g({ a: 2, b: [4n] }, true))).toEqual({ é: [-2, null], b: 5n, c: false });
    const wrong = [
      [],
      [{ a: 2, b: [4] }],
      [{ a: 2 }, true],
      [{ a: 2, b: [4], z: 1 }, true],
      [{ a: 2, b: 4 }, true],
    ];
    for (const args of wrong) expect(both((g) => g(...args))).toBe('throws structure');
  });

  test('into fills the targets, and a refused one changes nothing', async () => {
    const count = session.variable(0);
    const f = define(input([null]), (x) => ({ y: ops.add(x, count) }), {
      updates: [[count, ops.add(count, 1)]],
    });
    const { both } = await twins(session, f);
    for (const y of [
      () => new Float32Array(2),
      () => new Float32Array(3),
      () => new Int32Array(2),
      () => [0, 0],
    ]) {
      both((g) => g.into({ y: y() }, [1, 2]));
    }
    expect(both((g) => g([0])).y.data).toEqual(Float32Array.of(1));
  });

  test('a getter cannot call the model in the middle of its call', async () => {
    const model = loadSync(await session.compile(define({ x: input([]) }, ({ x }) => ops.neg(x))));
    const sly = {
      get x() {
        return model({ x: 1 });
      },
    };
    expect([outcomeOf(() => model(sly)), model({ x: 2 })]).toEqual(['throws structure', -2]);
  });
});

describe('state', () => {
  test('follows the callable through seeded calls, resets and changes of the crowd', async () => {
    const act = session.makeCallable(new Memory(session, {}));
    act({ obs: noise(6) });
    const before = act.state;
    const { model, both } = await twins(session, act);
    expect([act.state, model.state]).toEqual([before, null]);
    act.reset();
    both((f) => f({ obs: noise(6) }));
    const draws = noise(1200, 5).map(Math.abs);
    for (let turn = 0, rows = 2; turn < draws.length; turn += 4) {
      const [kind, a, b, c] = draws.subarray(turn, turn + 4);
      const some = [a, b, c].slice(0, 1 + 3 * c).map((draw) => Math.floor(draw * (rows + 2)) - 1);
      const actions = [
        (f) => f({ obs: noise(3 * rows, turn) }),
        (f) => f({ obs: noise(3 * rows, turn) }),
        (f) => f({ obs: noise(3 * some.length, turn) }),
        (f) => f.reset(some),
        (f) => f.reset(some.map((row) => row > 0)),
        (f) => f.reindex(some),
        (f) => f.reindex([...some, ...some]),
        (f) => (f.reset(), f({ obs: noise(3 * some.length) })),
        (f) => void (f.state = noise(5 * some.length + (a < 0.2), turn)),
      ];
      both(actions[Math.floor(kind * actions.length)]);
      rows = both((f) => f.state).shape[0];
    }
    both((f) => (f.reindex([]), f({ obs: [] })));
  });

  test('an LSTM agent of Stable-Baselines3', async () => {
    const act = session.makeCallable(await session.load(inRepository('tests/fixtures/sb3/recurrent.zip')));
    const { both } = await twins(session, act);
    const obs = (rows) => ({ obs: noise(rows * act.inputSpec.obs.shape[1], rows) });
    both((f) => [f(obs(3)), f(obs(3)), f.reindex([2, -1]), f(obs(2)), f.reset([0]), f(obs(2)), f.state]);
  });
});

describe('effects', () => {
  test('updates go on in its own copy, from the values at compiling', async () => {
    const count = session.variable(10);
    const tick = define(input([]), () => count, {
      updates: [[count, ops.add(count, 1)]],
      onUnusedInput: 'ignore',
    });
    tick(0);
    const bytes = await session.compile(tick);
    const [first, second] = [loadSync(bytes), loadSync(bytes)];
    first.prepare(0);
    expect([first(0), first(0), second(0), count.get()]).toEqual([11, 12, 11, 11]);
  });

  test('a step of Adam learns as in the session', async () => {
    const layer = new nn.Linear(session, { inFeatures: 4, outFeatures: 2 });
    const [x, y] = [input([8, 4]), input([8, 2])];
    const loss = ops.mean(ops.square(ops.sub(ops.tanh(layer.forward(x)), y)));
    const updates = new optim.Adam(session, { learningRate: 0.05 }).updates(loss);
    const { both } = await twins(session, session.makeCallable({ inputs: [x, y], outputs: loss, updates }));
    const losses = Array.from({ length: 30 }, () => both((f) => f(noise(32), noise(16, 2))));
    expect(losses.at(-1)).toBeLessThan(losses[0] / 1.5);
  });

  test('a seed draws what a session with it does, and no seed draws anew', async () => {
    const actionSpec = spec.bounded([4], 'float32', -1, 1);
    const policy = new nn.ActorDistribution(session, {
      inputSpec: spec.tensor([4]),
      actionSpec,
      hiddenSizes: [8],
    });
    const { bytes, both } = await twins(session, session.makeCallable(policy, { action: 'sample' }));
    expect(both((f) => f(noise(8)))).not.toEqual(both((f) => f(noise(8))));
    expect(loadSync(bytes)(noise(8))).not.toEqual(loadSync(bytes)(noise(8)));
  });

  test('cond runs the effects of one branch, and a bad index changes nothing', async () => {
    const table = session.variable([0, 0, 0]);
    const f = define([input([], 'bool'), input([1, 1], 'int32')], ([writes, row]) =>
      ops.cond(
        writes,
        () => table.scatterNdAdd(row, [1]),
        () => ops.neg(table),
      ),
    );
    const { model, both } = await twins(session, f);
    for (const args of [
      [true, [1]],
      [false, [9]],
      [true, [9]],
      [true, [2]],
      [false, [0]],
    ])
      both((g) => g(...args));
    expect(() => model(true, [9])).toThrow(/index 9 is out of range/);
  });

  test('a variable that one example writes and another only reads', async () => {
    const weights = session.variable({ shape: [8, 8], data: noise(64) });
    const f = session.trace((x) =>
      x.shape.length === 0 ? ops.sum(weights.assignAdd(x)) : ops.matmul(x, weights),
    );
    const row = { shape: [1, 8], data: noise(8) };
    const { both } = await twins(session, f, { examples: [[1], [row]] });
    for (const argument of [row, 2, row, 1, 1, row]) both((g) => g(argument));
  });
});

test('what cannot be compiled is refused', async () => {
  const x = input([]);
  const f = define(x, ops.neg);
  const codeOf = (...args) => session.compile(...args).catch((error) => error.code);
  const other = await open();
  expect(await other.compile(f).catch((error) => error.code)).toBe('session');
  other.close();
  expect(await codeOf(() => 1)).toBe('structure');
  expect(await codeOf(f, { weights: 'int4' })).toBe('structure');
  expect(await codeOf(f, { example: [1] })).toBe('structure');
  expect(await codeOf(f, { examples: 1 })).toBe('structure');
  expect(await codeOf(f, { examples: [[1, 2]] })).toBe('shape');
  expect(await codeOf(define(x, ops.log, { mode: 'nan-guard' }))).toBe('unsupported');
  f.dispose();
  expect(await codeOf(f)).toBe('closed');
});
