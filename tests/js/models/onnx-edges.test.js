const { ReflexarcError } = require('reflexarc');

const { closeTo, failure, withSession } = require('./support.js');

const tools = withSession();
const { load, callableOf } = tools;
const integers = (...data) => ({ dtype: 'int64', data });
const scalar = (value, dtype) => ({ dtype, shape: [], data: [value] });

test("an exporter's constants are variables, and are not trainable", async () => {
  const square = (data) => ({ shape: [2, 2], data });
  const learned = {
    w: square([1, 2, 3, 4]),
    val_3: square([0.5, 1, 2, 0]),
    val_4: { data: [0.1] },
    log_scale: scalar(0.3),
    ones: { data: [1, 1] },
  };
  const fixed = {
    val_5: scalar(1),
    val_6: { data: [0.35] },
    eps: scalar(1e-5),
    causal: square([1, 0, 1, 1]),
    bias_mask: square([0, -1e9, 0, 0]),
    infinite: square([0.5, -Infinity, 2, 3]),
    threshold: { data: [0.2, 0.4] },
    filler: { data: [7, 8] },
  };
  const model = await load({
    inputs: { x: ['float32', 2, 2] },
    weights: { ...learned, ...fixed },
    nodes: [
      'a = MatMul(x, w)',
      'b = MatMul(a, val_3)',
      'c = Add(b, val_4)',
      'd = Sum(c, log_scale, ones, val_5, eps, causal, bias_mask, infinite)',
      'e = Mul(d, val_6)',
      'isLarge = Greater(e, threshold)',
      'y = Where(isLarge, e, filler)',
    ],
  });
  const named = (trainable) =>
    [...model.namedVariables()].filter(([, v]) => v.trainable === trainable).map(([name]) => name);
  expect([named(true), named(false)]).toEqual([Object.keys(learned), Object.keys(fixed)]);
});

test.each([Infinity, -Infinity, NaN, 3e38])(
  'a weight is trainable if all of it is finite: %d',
  async (value) => {
    const length = 37;
    for (const place of [0, 7, 31, 32, 36]) {
      const data = Array.from({ length }, (_, at) => (at === place ? value : at - 20));
      const model = await load({
        inputs: { x: ['float32', length] },
        weights: { bias: { data } },
        nodes: ['y = Add(x, bias)'],
      });
      expect([place, model.namedVariables().get('bias').trainable]).toEqual([place, Number.isFinite(value)]);
    }
  },
);

test('a layer that only leads to a choice is trainable', async () => {
  const model = await load({
    weights: { w: { shape: [2, 2], data: [1, 2, 3, 4] } },
    nodes: ['scores = MatMul(x, w)', 'y = ArgMax(scores)'],
  });
  expect(model.namedVariables().get('w').trainable).toBe(true);
});

test.each([
  [400, 160, 200],
  [4096, 2048, 2048],
])(
  'a size that moves only every few steps of an input is unknown: kernel %d',
  async (size, stride, padding) => {
    const model = await load({
      inputs: { x: ['float32', 'B', 1, 'T'] },
      weights: { w: { shape: [4, 1, size], data: new Array(4 * size).fill(0.5) } },
      nodes: [['y = Conv(x, w)', { strides: [stride], pads: [padding, padding] }]],
    });
    expect(model.outputSpec.y.shape).toEqual([null, 4, null]);
  },
);

test('cubic Resize of uint8 saturates', async () => {
  const act = await callableOf({
    inputs: { x: ['uint8', 1, 1, 1, 4] },
    weights: { sizes: integers(1, 1, 1, 8) },
    nodes: [['y = Resize(x, , , sizes)', { mode: 'cubic' }]],
  });
  // From torch.nn.functional.interpolate in float32: 0, -9, -27, 58, 197, 282, 264, 255.
  expect([...act([0, 0, 255, 255]).y.data]).toEqual([0, 0, 0, 58, 197, 255, 255, 255]);
});

test.each([1.5, -1.5])('Celu with alpha %d is as specified', async (alpha) => {
  const act = await callableOf({ nodes: [['y = Celu(x)', { alpha }]] });
  expect([...act([-2, 3]).y.data]).toEqual(
    closeTo([-2, 3].map((x) => Math.max(0, x) + Math.min(0, alpha * Math.expm1(x / alpha)))),
  );
});

test('a long chain of NonZero gives the right places', async () => {
  const links = Array.from({ length: 300 }, (_, at) => [
    `p${at} = NonZero(x${at})`,
    `q${at} = Squeeze(p${at}, first)`,
    `x${at + 1} = Add(q${at}, one)`,
  ]);
  const act = await callableOf({
    inputs: { x0: ['int64', 4] },
    outputs: { x300: null },
    weights: { first: integers(0), one: integers(1) },
    nodes: links.flat(),
  });
  expect([...act([0, 5, 0, 2]).x300.data]).toEqual([1n, 2n]);
});

test.each([
  [
    'Range',
    { from: scalar(0, 'int64'), to: scalar(2e8, 'int64'), by: scalar(1, 'int64') },
    ['r = Range(from, to, by)'],
  ],
  ['NonZero', { shape: integers(2e8) }, ['z = ConstantOfShape(shape)', 'r = NonZero(z)']],
  [
    'OneHot',
    { at: integers(0), depth: scalar(2e8, 'int64'), values: { data: [0, 1] } },
    ['r = OneHot(at, depth, values)'],
  ],
])('load evaluates no large %s', async (_, weights, nodes) => {
  await load({ weights, nodes: [...nodes, 'y = Identity(r)'] });
  expect(tools.session.memory().heapBytes).toBeLessThan(64 << 20);
});

describe('extreme arguments give a result or an error, and the session works on', () => {
  const image = { x: ['float32', 1, 2, 3, 3] };
  const kernel = { shape: [2, 2, 1, 1], data: [1, 2, 3, 4] };
  const pair = (n) => [n, n];
  const windows = (n) => [
    { kernel_shape: pair(n) },
    { kernel_shape: pair(n), pads: [n, n, n, n] },
    { kernel_shape: [2, 2], strides: pair(n) },
    { kernel_shape: [2, 2], dilations: pair(n), auto_pad: 'SAME_UPPER' },
  ];
  const files = (n) => [
    ...['MaxPool', 'AveragePool', 'LpPool'].flatMap((type) =>
      windows(n).map((given) => [[`y = ${type}(x)`, given]]),
    ),
    ...['Conv', 'ConvTranspose'].flatMap((type) =>
      [{ strides: pair(n) }, { dilations: pair(n) }, { pads: [n, n, n, n] }, { group: n }].map((given) => [
        [`y = ${type}(x, w)`, given],
        { w: kernel },
      ]),
    ),
    [['y = ConvTranspose(x, w)', { output_padding: pair(n) }], { w: kernel }],
    ...['Tile', 'Expand', 'Reshape'].flatMap((type) =>
      [4, 8].map((rank) => [`y = ${type}(x, n)`, { n: integers(...new Array(rank).fill(n)) }]),
    ),
    ...['constant', 'reflect', 'edge', 'wrap'].map((mode) => [
      ['y = Pad(x, n)', { mode }],
      { n: integers(0, 0, n, n, 0, 0, n, n) },
    ]),
    ...['nearest', 'cubic'].map((mode) => [['y = Resize(x, , , n)', { mode }], { n: integers(1, 2, n, n) }]),
    ['y = ConstantOfShape(n)', { n: integers(n, n, n) }],
    ['y = Slice(x, n, n, axis, n)', { n: integers(n), axis: integers(2) }],
    ['y, i = TopK(x, n)', { n: integers(n) }],
    ['y = Gather(x, n)', { n: integers(n) }],
    ['y = Trilu(x, n)', { n: scalar(n, 'int64') }],
    ['y = Unsqueeze(x, n)', { n: integers(0, 1, 2, 3, n) }],
    [['y, z = Split(x)', { num_outputs: n }]],
    [['y = LRN(x)', { size: n }]],
    ...['DepthToSpace', 'SpaceToDepth'].map((type) => [[`y = ${type}(x)`, { blocksize: n }]]),
    [['y = RandomNormal()', { shape: [n, n] }]],
    [['y = GroupNormalization(x, s, s)', { num_groups: n }], { s: { data: [1, 1] } }],
  ];

  test.each([0, 1, -1, 2 ** 16, 2 ** 31 - 1, 2 ** 31, 2 ** 53])(
    '%d',
    async (n) => {
      for (const [node, weights] of files(n)) {
        const outcome = await callableOf({ opset: 21, inputs: image, weights, nodes: [node] })
          .then((act) => act({ x: new Float32Array(18) }).y)
          .catch((error) => error);
        const isOrderly = outcome instanceof ReflexarcError || 'data' in outcome;
        expect([node, isOrderly || outcome]).toEqual([node, true]);
      }
      expect([...(await callableOf({ nodes: ['y = Neg(x)'] }))([1, 2]).y.data]).toEqual([-1, -2]);
    },
    60_000,
  );

  test('a rank past the limit', async () => {
    const file = { weights: { n: integers(0, 1, 2, 3, 4, 5, 6, 7) }, nodes: ['y = Unsqueeze(x, n)'] };
    await expect(callableOf(file).then((act) => act([1, 2]))).rejects.toEqual(failure('limit', /rank/));
  });
});
