const { createSession, nn, ops, spec } = require('reflexarc');

const { onnxFile } = require('../support/onnx-writer.js');
const { expectClose, expectError, numbers, randomTensor, seeded, useSession } = require('./support.js');

const fixture = useSession({ seed: 1, deterministic: true });
const input = (shape, dtype) => fixture.session.placeholder({ shape, dtype });
const make = (options) => fixture.session.makeCallable(options);

/** Moves on [rows, 6], which keep that shape. */
function moves(random) {
  const weight = (...shape) => fixture.session.variable(randomTensor(random, shape, 0.5));
  const as = (x, ...shape) => ops.reshape(x, [-1, ...shape]);
  const apart = [
    (x) => ops.tanh(ops.linear(x, weight(6, 6), weight(6))),
    (x) => ops.transpose(ops.matmul(weight(6, 6), ops.transpose(x))),
    (x) => as(ops.softmax(as(x, 3), -1), 6),
    (x) => as(ops.transpose(as(x, 2, 3), 1, 2), 6),
    (x) => as(ops.permute(ops.sin(ops.permute(as(x, 2, 3), [1, 0, 2])), [1, 0, 2]), 6),
    (x) => as(ops.matmul(ops.matmul(as(x, 2, 3), ops.transpose(as(x, 2, 3))), as(x, 2, 3)), 6),
    (x) => as(ops.conv1d(as(x, 2, 3), weight(2, 2, 3), weight(2), { padding: 1 }), 6),
    (x) => as(ops.avgPool1d(ops.pad(as(x, 2, 3), [1, 0]), 2, { stride: 1 }), 6),
    (x) => ops.cat([ops.slice(x, 1, 4), ops.flip(ops.slice(x, 1, 0, 4), 1)], 1),
    (x) => ops.sub(x, ops.mean(x, 1, true)),
    (x) => ops.add(ops.layerNorm(x, 6), ops.onesLike(x)),
    (x) => ops.gather(x, 1, ops.argsort(ops.add(ops.mul(x, 0), [3, 1, 2, 0, 5, 4]), 1)),
    (x) =>
      ops.cast(
        ops.cumsum(ops.matmul(ops.cast(x, 'float64'), ops.cast(weight(6, 6), 'float64')), 1),
        'float32',
      ),
    (x) =>
      ops.cond(
        ops.gt(weight(), 0),
        () => ops.cos(x),
        () => x,
      ),
    (x) => ops.vmap((row) => ops.mul(row, ops.sum(row)))(ops.tanh(x)),
    (x) => ops.scan((h, scale) => [ops.tanh(ops.mul(h, scale)), null], x, weight(3))[0],
    (x) => ops.gradients(ops.sin(ops.matmul(x, weight(6, 2))), x),
  ];
  const mixing = [
    (x) => ops.sub(x, ops.mean(x, 0, true)),
    (x) => ops.softmax(x, 0),
    (x) => ops.flip(x, 0),
    (x) => ops.cumsum(x, 0),
    (x) => ops.mul(x, ops.cast(ops.size(x, 0), 'float32')),
    (x) => ops.add(x, ops.select(x, 0, -1)),
    (x) => ops.cat([ops.slice(x, 0, 4), ops.slice(x, 0, 0, 4)], 0),
    (x) => ops.tanh(ops.matmul(ops.matmul(x, ops.transpose(x)), x)),
    (x) => ops.transpose(ops.reshape(x, [6, -1])),
    (x) => ops.tril(x),
    (x) =>
      ops.transpose(
        ops.select(ops.maxPool1d(ops.unsqueeze(ops.transpose(x), 0), 3, { stride: 1, padding: 1 }), 0, 0),
      ),
  ];
  return { apart, mixing };
}

test.each([
  ['keep their rows apart have one plan', false],
  ['mix their rows stay right', true],
])('random graphs that %s', (_, mixes) => {
  for (let seed = 0; seed < 40; seed++) {
    const random = seeded(seed);
    const { apart, mixing } = moves(random);
    const inputs = input([null, 6]);
    let outputs = inputs;
    for (let i = 0; i < 5; i++)
      outputs = (mixes && i === 2 ? mixing[seed % mixing.length] : random.pick(apart))(outputs);
    const fast = make({ inputs, outputs, profile: true });
    // This mode plans for each size, and never takes a size for anything but itself.
    const exact = make({ inputs, outputs, mode: 'nan-guard' });
    for (const rows of [3, 1, 70, 2, 9]) {
      const x = randomTensor(random, [rows, 6]);
      const result = fast(x);
      expect(result.shape).toEqual([rows, 6]);
      expectClose(result, numbers(exact(x)), 1e-3);
      if (!mixes) expect(fast(x.data.slice(-6)).data).toEqual(result.data.slice(-6));
    }
    if (!mixes) expect([seed, fast.profile.compilations]).toEqual([seed, 1]);
  }
});

describe("an exporter's shape arithmetic", () => {
  const integers = (...data) => ({ dtype: 'int64', shape: [data.length], data });
  const weights = {
    zero: integers(0),
    one: integers(1),
    two: integers(2),
    three: integers(3),
    rest: integers(-1),
  };
  const ROWS = ['shape = Shape(x)', 'rows = Gather(shape, zero)'];
  const branch = (node) => ({ nodes: [node], outputs: { chosen: null } });
  const choice = [
    'y = If(test)',
    { then_branch: branch('chosen = Neg(x)'), else_branch: branch('chosen = Identity(x)') },
  ];
  const load = async (nodes) => {
    const file = onnxFile({
      nodes: [...ROWS, ...nodes],
      weights,
      inputs: { x: ['float32', 'batch', 4] },
      outputs: { y: null },
    });
    return fixture.session.makeCallable(await fixture.session.load(file), { profile: true });
  };
  const ones = (rows) => ({ x: new Float32Array(4 * rows).fill(1) });

  test('is followed', async () => {
    const act = await load([
      'twice = Mul(rows, two)',
      ['target = Concat(twice, rest)', { axis: 0 }],
      'y = Reshape(x, target)',
    ]);
    for (const rows of [1, 5, 2]) expect(act(ones(rows)).y.shape).toEqual([2 * rows, 2]);
    expect(act.profile.compilations).toBe(1);
  });

  test.each([
    ['Equal(rows, one)', (rows) => rows === 1],
    ['Equal(rows, three)', (rows) => rows === 3],
    ['Less(three, rows)', (rows) => rows > 3],
  ])('may branch on %s', async (test, holds) => {
    const act = await load([`test = ${test}`, choice]);
    for (const rows of [2, 1, 3, 4, 1]) expect(act(ones(rows)).y.data[0]).toBe(holds(rows) ? -1 : 1);
  });

  test.each([
    [['y = Squeeze(x)'], (rows) => (rows === 1 ? [4] : [rows, 4])],
    [['end = Min(rows, three)', 'y = Slice(x, zero, end)'], (rows) => [Math.min(rows, 3), 4]],
    [['end = Div(rows, two)', 'y = Slice(x, zero, end)'], (rows) => [rows >> 1, 4]],
    [['y = Slice(shape, zero, rows)'], (rows) => [Math.min(rows, 2)]],
  ])('may give other shapes: %s', async (nodes, shapeOf) => {
    const act = await load(nodes);
    for (const rows of [2, 1, 5, 4]) expect(act(ones(rows)).y.shape).toEqual(shapeOf(rows));
  });
});

test('the batch may be the second open axis', () => {
  const x = input([null, null, 2]);
  const f = make({ inputs: x, outputs: ops.sum(x, 0), profile: true });
  for (const rows of [2, 5, 1]) {
    expect(numbers(f({ shape: [3, rows, 2], data: new Float32Array(6 * rows).fill(1) }))).toEqual(
      Array(2 * rows).fill(3),
    );
  }
  expect(f.profile.compilations).toBe(1);
});

test('every form of argument gives its rows, and memory follows the largest batch', () => {
  const [x, gain] = [input([null, 2]), input([null], 'int32')];
  const f = make({ inputs: { x, gain }, outputs: ops.mul(ops.sum(x, 1), gain) });
  const call = (rows) => f({ x: new Float32Array(2 * rows).fill(1), gain: new Int32Array(rows).fill(3) });
  call(500);
  const { usedBytes } = fixture.session.memory();
  for (let rows = 1; rows < 500; rows++) expect(numbers(call(rows))).toEqual(Array(rows).fill(6));
  expect(
    numbers(
      f({
        x: [
          [1, 2],
          [3, 4],
        ],
        gain: [1, 2],
      }),
    ),
  ).toEqual([3, 14]);
  expect(numbers(f({ x: { shape: [1, 2], data: [1, 2] }, gain: [5] }))).toEqual([15]);
  expect(fixture.session.memory().usedBytes).toBeLessThan(usedBytes + 1000);
  expect(numbers(f({ x: [1, 2, 3, 4], gain: [2] }))).toEqual([6, 14]);
  expectError('shape', () => f({ x: [1, 2, 3], gain: [1] }));
  expect(call(0).shape).toEqual([0]);
});

describe('state', () => {
  class Adder extends nn.Network {
    constructor(session) {
      super(session, {}, { inputSpec: spec.tensor([1]), stateSpec: { sum: spec.tensor([1]) } });
    }
    forward(x, { sum }) {
      return [ops.add(x, sum), { sum: ops.add(x, sum) }];
    }
  }
  const adder = () => fixture.session.makeCallable(new Adder(fixture.session), { profile: true });

  test('reindex keeps, repeats, drops and starts agents', () => {
    const act = adder();
    act([1, 2, 3]);
    act.reindex([2, -1, 0, 2]);
    expect(numbers(act([10, 10, 10, 10]))).toEqual([13, 10, 11, 13]);
    expectError('index', () => act.reindex([0, 4]), /no row 4/);
    expectError('index', () => act.reindex([-2]));
    expectError('dtype', () => act.reindex([true, false]));
    expectError('shape', () => act([1]), /reindex/);
    act.reindex(Int32Array.of(1));
    expect(numbers(act.state.sum)).toEqual([10]);
    act.reindex([]);
    expect(act.state.sum.shape).toEqual([0, 1]);
    act.reindex([-1, -1]);
    expect(numbers(act([1, 2]))).toEqual([1, 2]);
    expect(act.profile.compilations).toBe(1);
  });

  test('prepare leaves it alone, whatever its size', () => {
    const act = adder();
    act.prepare([5, 5]);
    expect(act.state).toBeNull();
    act([1]);
    act.prepare([5, 5, 5]);
    expect(numbers(act([1]))).toEqual([2]);
    expect(act.profile).toMatchObject({ calls: 2, compilations: 1 });
  });
});

test('prepare plans, and changes no variable or random number', async () => {
  const draws = [];
  for (const prepares of [false, true]) {
    const session = await createSession({ seed: 3 });
    const [x, count] = [session.placeholder({ shape: [2] }), session.variable(0)];
    const f = session.makeCallable({
      inputs: x,
      outputs: ops.randLike(x),
      updates: [[count, ops.add(count, 1)]],
      profile: true,
    });
    if (prepares) f.prepare([0, 0]);
    expect([count.get(), f.profile.compilations]).toEqual([0, Number(prepares)]);
    expectError('shape', () => f.prepare([0]));
    draws.push(f([0, 0]));
    expect([count.get(), f.profile.compilations]).toEqual([1, 1]);
    session.close();
  }
  expect(draws[1]).toEqual(draws[0]);
});

test('a model gives the same bits alone and batched, with a BatchNorm folded into its convolution', async () => {
  const random = seeded(5);
  const channels = () => ({ shape: [4], data: Array.from({ length: 4 }, () => 0.5 + random.real()) });
  const file = onnxFile({
    nodes: ['sums = Conv(x, w, b)', 'y = BatchNormalization(sums, scale, shift, mean, variance)'],
    weights: {
      w: randomTensor(random, [4, 3, 2]),
      b: channels(),
      scale: channels(),
      shift: channels(),
      mean: channels(),
      variance: channels(),
    },
    inputs: { x: ['float32', 1, 3, 9] },
    outputs: { y: null },
  });
  const network = await fixture.session.load(file);
  const x = randomTensor(random, [3, 1, 3, 9]).data;
  expect(make(nn.batched(network))({ x }).y.data.slice(-32)).toEqual(
    make(network)({ x: x.slice(-27) }).y.data,
  );
});
