const fs = require('node:fs');
const path = require('node:path');

const { createSession, ops } = require('reflexarc');

const { onnxFile } = require('./support/onnx-writer.js');

const fixture = (name) => path.join(__dirname, '../fixtures/onnx', name);
const closeTo = (values) => Array.from(values, (value) => expect.closeTo(value, 5));
const failure = (code, message = /./) =>
  expect.objectContaining({ code, message: expect.stringMatching(message) });

let session;
beforeEach(async () => {
  session = await createSession({ seed: 1 });
});
afterEach(() => session.close());

const load = (description, options) => session.load(onnxFile(description), options);
const callableOf = async (description) => session.makeCallable(await load(description));

describe('a loaded model', () => {
  const obs = [0.5, -1, 2, 1, 0, -0.5];
  const state = { h_in: 'h_out' };

  test('has the names, metadata and inferred shapes of its file', async () => {
    const policy = await session.load(fixture('policy.onnx'));
    expect(policy.hasBatchAxis).toBe(false);
    expect(policy.metadata).toEqual({ joint_names: 'hip,knee' });
    expect(policy.inputSpec.obs).toMatchObject({ dtype: 'float32', shape: [null, 3] });
    // The file declares [1, 2].
    expect(policy.outputSpec.action.shape).toEqual([null, 2]);
    expect([...policy.namedVariables().keys()].sort()).toEqual([
      'gru_b',
      'gru_r',
      'gru_w',
      'head_b',
      'head_w',
    ]);
  });

  test('takes or leaves an input that nothing reads', async () => {
    const act = session.makeCallable(await session.load(fixture('policy.onnx')));
    const inputs = { obs, h_in: new Float32Array(8) };
    expect(act(inputs)).toEqual(act({ ...inputs, unused: true }));
    expect(() => act({ obs })).toThrow(failure('structure', /h_in/));
  });

  test('sizes its state by the axis of the same name, and resets single agents', async () => {
    const act = session.makeCallable(await session.load(fixture('policy.onnx'), { state }));
    const first = act({ obs });
    expect(Object.keys(first)).toEqual(['action']);
    expect(act.state.h_in.shape).toEqual([1, 2, 4]);
    act.reset([1]);
    const second = act({ obs }).action.data;
    expect(second.slice(2)).toEqual(first.action.data.slice(2));
    expect(second.slice(0, 2)).not.toEqual(first.action.data.slice(0, 2));
  });

  test.each([
    [{ h: 'h_out' }, 'structure', /"h".*h_in/],
    [{ h_in: 'h' }, 'structure', /"h".*h_out/],
    [{ h_in: 'action' }, 'shape', /h_in.*action/],
  ])('refuses the state %j', async (pairs, code, message) => {
    await expect(session.load(fixture('policy.onnx'), { state: pairs })).rejects.toEqual(
      failure(code, message),
    );
  });

  test('finds its external data in several files', async () => {
    const answer = async (name) =>
      session.makeCallable(await session.load(fixture(name), { state }))({ obs });
    expect(await answer('external.onnx')).toEqual(await answer('policy.onnx'));
  });

  test('copies with weights of its own, and restores from its file', async () => {
    const policy = await session.load(fixture('policy.onnx'));
    const copy = policy.copy();
    const [act, actCopy] = [policy, copy].map((network) => session.makeCallable(network));
    const inputs = { obs, h_in: new Float32Array(8) };
    const before = act(inputs);
    policy.namedVariables().get('gru_w').set(new Float32Array(36));
    expect(act(inputs)).not.toEqual(before);
    expect(actCopy(inputs)).toEqual(before);
    (await session.restore(policy, fixture('external.onnx'))).assertConsumed();
    expect(act(inputs)).toEqual(before);
  });

  test('makes variables of float initialisers and of Constants over 16 elements, in subgraphs too', async () => {
    const branch = (value) => ({
      nodes: ['r = Mul(x, w)'],
      weights: { w: { data: [value] } },
      outputs: { r: null },
    });
    const network = await load({
      inputs: { c: ['bool'], x: ['float32', 1] },
      weights: { count: { dtype: 'int64', data: [1] }, unread: { data: [1] } },
      nodes: [
        ['small = Constant()', { value: { data: Array(16).fill(1) } }],
        ['large = Constant()', { value: { data: Array(17).fill(1) } }],
        ['z = If(c)', { then_branch: branch(2), else_branch: branch(3) }],
        ['y = Concat(small, large, z)', { axis: 0 }],
      ],
    });
    const variables = network.namedVariables();
    expect([...variables.keys()].sort()).toEqual(['large', 'unread', 'w', 'w#2']);
    variables.get('w#2').set([5]);
    expect(
      session
        .makeCallable(network)({ c: false, x: [2] })
        .y.data.at(-1),
    ).toBe(10);
  });

  test('takes an opset before 7 where its operators have not changed since', async () => {
    const model = { opset: 6, inputs: { x: ['float32', 2] }, nodes: ['y = Relu(x)'], outputs: { y: null } };
    expect([...session.makeCallable(await load(model))({ x: [-1, 2] }).y.data]).toEqual([0, 2]);
  });

  test('follows a variable that decides a shape', async () => {
    const network = await load({ weights: { scales: { data: [2] } }, nodes: ['y = Resize(x, , scales)'] });
    const act = session.makeCallable(network);
    expect(act({ x: [1, 2] }).y.shape).toEqual([4]);
    network.namedVariables().get('scales').set([3]);
    expect([...act({ x: [1, 2] }).y.data]).toEqual([1, 1, 1, 2, 2, 2]);
  });

  test('keeps one plan for a window that moves', async () => {
    const network = await load({
      inputs: { from: ['int64', 1] },
      weights: { table: { data: [0, 10, 20, 30, 40] }, width: { dtype: 'int64', data: [2] } },
      nodes: ['to = Add(from, width)', 'y = Slice(table, from, to)'],
    });
    const act = session.makeCallable(network, { profile: true });
    for (const from of [0, 3, 1])
      expect([...act({ from: [from] }).y.data]).toEqual([10 * from, 10 * from + 10]);
    expect(act.profile.compilations).toBe(1);
  });
});

describe('gradients', () => {
  test('of a GRU policy over five steps match PyTorch', async () => {
    const expected = JSON.parse(fs.readFileSync(fixture('saliency.json'), 'utf8'));
    const policy = await session.load(fixture('saliency.onnx'), { state: { h_in: 'h_out' } });
    const observations = Array.from({ length: 5 }, () => session.placeholder({ shape: [1, 3] }));
    const h = session.placeholder({ shape: [1, 1, 6] });
    let [output, state] = [null, { h_in: h }];
    for (const obs of observations) [output, state] = policy.forward({ obs }, state);
    const bias = policy.namedVariables().get('head.bias');
    const explain = session.makeCallable({
      inputs: [observations, h],
      outputs: [output.action, ops.gradients(ops.sum(output.action), [observations, bias])],
    });
    const rows = observations.map((_, step) => expected.observations.slice(3 * step, 3 * step + 3));
    const [action, [byObs, byBias]] = explain(rows, new Float32Array(6));
    expect([...action.data]).toEqual(closeTo(expected.action));
    expect(byObs.flatMap(({ data }) => [...data])).toEqual(closeTo(expected.byObs));
    expect([...byBias.data]).toEqual(closeTo(expected.byHeadBias));
  });

  test('are null for what an output does not depend on, and leave statistics alone', async () => {
    const ones = { data: [1, 1] };
    const network = await load({
      inputs: { x: ['float32', 1, 2], like: ['float32', 2] },
      weights: { scale: ones, shift: ones, mean: ones, variance: ones, other: ones },
      nodes: [
        'n = BatchNormalization(x, scale, shift, mean, variance)',
        's = Shape(like)',
        'y = Reshape(n, s)',
        'z = Neg(other)',
      ],
      outputs: { y: null, z: null },
    });
    const inputs = { x: session.placeholder({ shape: [1, 2] }), like: session.placeholder({ shape: [2] }) };
    const loss = ops.sum(network.forward(inputs)[0].y);
    expect(ops.gradients(loss, inputs).like).toBeNull();
    expect([...ops.gradients(loss).keys()].map(({ name }) => name).sort()).toEqual(['scale', 'shift']);
  });
});

describe('random operators', () => {
  const COUNT = 20000;
  const mean = (values) => values.reduce((sum, value) => sum + Number(value), 0) / values.length;
  const wide = { x: ['float32', COUNT] };

  test.each([
    ['y = RandomNormal()', { shape: [COUNT], mean: 1.5, scale: 0.5 }, 1.5, 0.25],
    ['y = RandomNormalLike(x)', { seed: 0.5 }, 0, 1],
    ['y = RandomUniform()', { shape: [COUNT], low: -0.5, high: 2.5 }, 1, 0.75],
    ['y = RandomUniformLike(x)', {}, 0.5, 1 / 12],
    ['y = Bernoulli(x)', {}, 0.25, 0.1875],
    ['y = Dropout(x, , training)', {}, 0.25, 0.0625],
  ])('%s has the right moments', async (text, attributes, expectedMean, variance) => {
    const weights = { training: { dtype: 'bool', shape: [], data: [1] } };
    const draw = await callableOf({ inputs: wide, weights, nodes: [[text, attributes]] });
    const { data } = draw({ x: new Float32Array(COUNT).fill(0.25) }).y;
    expect(Math.abs(mean(data) - expectedMean)).toBeLessThan(4 * Math.sqrt(variance / COUNT));
    expect(mean(data.map((value) => (value - expectedMean) ** 2)) / variance).toBeCloseTo(1, 1);
  });

  test('Multinomial takes log-probabilities, masks included', async () => {
    const draw = await callableOf({
      inputs: { x: ['float32', 1, 3] },
      nodes: [['y = Multinomial(x)', { sample_size: COUNT, dtype: 7 }]],
    });
    const { y } = draw({ x: [Math.log(3), -Infinity, 0] });
    expect([y.dtype, y.shape, y.data.includes(1n)]).toEqual(['int64', [1, COUNT], false]);
    expect(mean(y.data)).toBeCloseTo(0.5, 1);
  });

  test("differ between nodes, trips and calls, and follow the session's seed", async () => {
    const body = {
      inputs: { i: null, c: null },
      nodes: [['r = RandomUniform()', { shape: [1] }]],
      outputs: { c: null, r: null },
    };
    const file = onnxFile({
      inputs: { n: ['int64'] },
      nodes: [
        ['a = RandomUniform()', { shape: [1] }],
        ['b = RandomUniform()', { shape: [1] }],
        ['y = Loop(n)', { body }],
      ],
      outputs: { a: null, b: null, y: null },
    });
    const drawsOf = async (seed) => {
      const own = await createSession({ seed });
      const draw = own.makeCallable(await own.load(file));
      const values = [draw({ n: 3 }), draw({ n: 3 })].flatMap(Object.values).flatMap(({ data }) => [...data]);
      own.close();
      return values;
    };
    const first = await drawsOf(7);
    expect(await drawsOf(7)).toEqual(first);
    expect(new Set([...first, ...(await drawsOf(8))]).size).toBe(20);
  });
});

describe('a file that cannot be run', () => {
  const branch = (nodes) => ({ nodes, outputs: { r: null } });
  const image = { x: ['float32', 'batch', 1, 4, 4] };

  test('lists all that is unsupported at once', async () => {
    const error = await load({
      inputs: { x: ['float32', 2], c: ['bool'], words: ['string', 1] },
      weights: { tiny: { dtype: 'float8', data: [1] } },
      functions: { F: ['y = Det(x)'] },
      nodes: [
        'a = RoiAlign(x, x, x)',
        'b = com.microsoft.BeamSearch(a, nowhere)',
        ['d = Relu(b)', { leak: 1 }],
        [
          'e = If(c)',
          { then_branch: branch(['r = DeformConv(d, d, d)']), else_branch: branch(['r = local.F(d)']) },
        ],
        ['y = Squeeze(e)', { axes: [0] }],
      ],
    }).catch((thrown) => thrown);
    expect(error.code).toBe('unsupported');
    const parts = [
      'RoiAlign',
      'com.microsoft.BeamSearch',
      'leak of Relu',
      'DeformConv',
      'Det',
      'axes of Squeeze',
    ];
    for (const part of [...parts, 'string', 'quantised']) expect(error.message).toContain(part);
  });

  test.each([
    ['an old opset', { opset: 6, nodes: ['y = Add(x, x)'] }, /Add of opset 6/],
    ['a future opset', { opset: 99, nodes: ['y = Relu(x)'] }, /opset 99/],
    ['arithmetic in int16', { inputs: { x: ['int16', 2] }, nodes: ['y = Add(x, x)'] }, /int16/],
    ['a cast to a string', { nodes: [['y = Cast(x)', { to: 8 }]] }, /string/],
  ])('gives unsupported for %s', async (_, description, message) => {
    await expect(load(description)).rejects.toEqual(failure('unsupported', message));
  });

  test.each([
    ['a cycle', { nodes: ['a = Add(x, b)', 'b = Neg(a)', 'y = Neg(b)'] }, /cycle/],
    ['a node that reads itself', { nodes: ['y = Add(x, y)'] }, /cycle/],
    [
      'a cycle through a subgraph',
      {
        nodes: [['y = If(x)', { then_branch: branch(['r = Neg(y)']), else_branch: branch(['r = Neg(x)']) }]],
      },
      /cycle/,
    ],
    [
      'a function that calls itself',
      { functions: { F: ['y = local.F(x)'] }, nodes: ['y = local.F(x)'] },
      /itself/,
    ],
    ['a missing value', { nodes: ['y = Add(x, ghost)'] }, /Add "y".*"ghost"/],
    ['a missing output', { nodes: ['z = Neg(x)'] }, /"y"/],
    ['a value defined twice', { nodes: ['y = Neg(x)', 'y = Abs(x)'] }, /twice/],
    ['too few inputs', { nodes: ['y = Add(x)'] }, /inputs/],
    ['a required input left out', { nodes: ['y = Where(x, , x)'] }, /input 1/],
    ['a missing attribute', { nodes: ['y = Concat(x, x)'] }, /axis is missing/],
    [
      'an attribute of the wrong type',
      { nodes: [['y = Softmax(x)', { axis: 'last' }]] },
      /axis must be an integer/,
    ],
    ['an axis out of range', { inputs: image, nodes: [['y = Softmax(x)', { axis: 4 }]] }, /axis 4/],
    ['a bad permutation', { inputs: image, nodes: [['y = Transpose(x)', { perm: [0, 1, 1, 2] }]] }, /perm/],
    ['a stride of zero', { inputs: image, nodes: [['y = Conv(x, x)', { strides: [0, 1] }]] }, /strides/],
    ['too few pads', { inputs: image, nodes: [['y = Conv(x, x)', { pads: [1, 1] }]] }, /pads/],
    ['an unknown mode', { inputs: image, nodes: [['y = Conv(x, x)', { auto_pad: 'FULL' }]] }, /FULL/],
    ['a bad equation', { nodes: [['y = Einsum(x)', { equation: 'i->j' }]] }, /equation/],
    [
      'fixed shapes that do not fit',
      { weights: { w: { data: [1, 2, 3] } }, nodes: ['y = MatMul(x, w)'] },
      /MatMul "y"/,
    ],
    ['too little data', { weights: { w: { shape: [2], data: [1] } }, nodes: ['y = Add(x, w)'] }, /"w"/],
    [
      'a huge shape with no data',
      { weights: { w: { shape: [2 ** 28], data: [] } }, nodes: ['y = Neg(x)'] },
      /"w"/,
    ],
    ['a negative size', { weights: { w: { shape: [-1], data: [1] } }, nodes: ['y = Neg(x)'] }, /negative/],
  ])('gives format for %s', async (_, description, message) => {
    await expect(load(description)).rejects.toEqual(failure('format', message));
  });

  test('gives truncated for external data that is cut, and stays inside its folder', async () => {
    const open = (location, bytes) => {
      const weights = { w: { shape: [2], external: { location, offset: 4 } } };
      return session.load({
        'm.onnx': onnxFile({ weights, nodes: ['y = Add(x, w)'] }),
        'm.data': new Uint8Array(bytes),
      });
    };
    await expect(open('m.data', 12)).resolves.toBeDefined();
    await expect(open('m.data', 11)).rejects.toEqual(failure('truncated', /m\.data/));
    await expect(open('../m.data', 12)).rejects.toEqual(failure('format', /\.\.\/m\.data/));
  });

  test('gives limit for deep nesting and for functions that multiply', async () => {
    let inner = branch(['r = Neg(x)']);
    for (let depth = 0; depth < 70; depth++)
      inner = branch([['r = If(x)', { then_branch: inner, else_branch: branch(['r = Neg(x)']) }]]);
    await expect(load(inner)).rejects.toEqual(failure('limit', /nest/));
    const doubling = Array.from({ length: 40 }, (_, n) => [
      `F${n + 1}`,
      [`a = local.F${n}(x)`, `y = local.F${n}(a)`],
    ]);
    const functions = { F0: ['y = Neg(x)'], ...Object.fromEntries(doubling) };
    await expect(load({ functions, nodes: ['y = local.F40(x)'] })).rejects.toEqual(failure('limit', /nodes/));
  });

  test.each([
    ['carries a value', ['next = Neg(v)', 'more = Identity(c)'], []],
    ['has a scan output', ['next = Neg(v)', 'more = Identity(c)'], ['v']],
    ['computes its condition', ['next = Neg(v)', 'sum = ReduceSum(v)', 'more = Equal(sum, sum)'], ['v']],
    [
      'grows its value',
      [['next = Concat(v, x)', { axis: 0 }], 'sum = ReduceSum(v)', 'more = Equal(sum, sum)'],
      [],
    ],
    ['grows its value blindly', [['next = Concat(v, x)', { axis: 0 }], 'more = Identity(c)'], []],
  ])('gives limit for an endless Loop that %s', async (_, nodes, scanned) => {
    const outputs = Object.fromEntries(['more', 'next', ...scanned].map((name) => [name, null]));
    const body = { inputs: { i: null, c: null, v: null }, nodes, outputs };
    const act = await callableOf({
      nodes: [[`${scanned.length ? 'last, y' : 'y'} = Loop(, , x)`, { body }]],
    });
    expect(() => act({ x: [1, 2] })).toThrow(failure('limit'));
  });

  test('names the node that a bad argument fails in, and carries on', async () => {
    const act = await callableOf({
      inputs: { x: ['float32', 'n'], at: ['int64'] },
      weights: { pairs: { dtype: 'int64', data: [-1, 2] } },
      nodes: ['rows = Reshape(x, pairs)', 'y = Gather(rows, at)'],
    });
    expect(() => act({ x: [1, 2, 3], at: 0 })).toThrow(failure('shape', /Reshape "rows"/));
    expect(() => act({ x: [1, 2], at: 1 })).toThrow(failure('index'));
    expect([...act({ x: [1, 2], at: -1 }).y.data]).toEqual([1, 2]);
  });
});
