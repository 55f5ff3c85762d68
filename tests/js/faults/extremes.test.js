// Every operator and layer gets extreme sizes, axes, windows and ranks. It gives a result or a ReflexarcError, and
// the session works on.
const { nn, ops, ReflexarcError } = require('reflexarc');

const cases = require('../../fixtures/ops/ops.json');
const { useSession } = require('../core/support.js');

const fixture = useSession();
const EXTREMES = [0, 1, -1, 2 ** 16, 2 ** 31, -(2 ** 31), 2 ** 32 + 1, 2 ** 53, 0.5, NaN];
/** Larger results are right too, but slow to compute. */
const MOST_ELEMENTS = 2 ** 18;

const isTensor = (arg) => !!arg?.data;
const countOf = (shape) => shape.reduce((count, size) => count * (size ?? 1), 1);

/** Copies of `arg` in which one number, or all of one array's, or one tensor's shape, is extreme. */
function* variantsOf(arg) {
  if (typeof arg === 'number') yield* EXTREMES;
  if (typeof arg !== 'object' || arg === null) return;
  if (isTensor(arg)) {
    const { shape } = arg;
    const shapes = [[], shape.map(() => 1), [...Array(8 - shape.length).fill(1), ...shape], Array(8).fill(2)];
    for (const other of [...shapes, ...shape.map((_, axis) => shape.with(axis, 0))]) {
      yield { ...arg, shape: other, data: Array(countOf(other)).fill(0) };
    }
    if (arg.dtype === 'int64')
      for (const index of [-(2 ** 31), 2 ** 32]) yield { ...arg, data: arg.data.map(() => index) };
    return;
  }
  if (Array.isArray(arg) && typeof arg[0] === 'number') {
    yield* [[], Array(8).fill(2), Array(9).fill(1), ...EXTREMES.map((extreme) => arg.map(() => extreme))];
  }
  for (const [key, item] of Object.entries(arg)) {
    for (const variant of variantsOf(item))
      yield Array.isArray(arg) ? arg.with(key, variant) : { ...arg, [key]: variant };
  }
}

function faultsOf(variants, run) {
  const faults = [...variants].flatMap((variant) => {
    try {
      run(variant);
      return [];
    } catch (error) {
      const shown = JSON.stringify(variant, (key, value) => (key === 'data' ? undefined : value));
      return error instanceof ReflexarcError ? [] : `${shown}: ${error}`;
    }
  });
  expect(fixture.session.makeCallable({ outputs: ops.add(fixture.session.variable(1), 1) })()).toBe(2);
  return faults;
}

/** Runs what `build` makes of these arguments, and its gradient. */
function compute(args, build) {
  const { session } = fixture;
  const [inputs, data] = [[], []];
  const symbolic = (arg) => {
    if (!isTensor(arg)) return Array.isArray(arg) ? arg.map(symbolic) : arg;
    data.push({ shape: arg.shape, data: arg.data.map((x) => (typeof x === 'string' ? 0 : x)) });
    return inputs[inputs.push(session.placeholder({ shape: arg.shape, dtype: arg.dtype })) - 1];
  };
  const outputs = [build(args.map(symbolic))].flat(Infinity);
  const size = Math.max(0, ...outputs.map(({ shape }) => countOf(shape)));
  if (size > MOST_ELEMENTS && size < 2 ** 31) return;
  if (outputs[0]?.dtype === 'float32' && inputs[0]?.dtype === 'float32')
    outputs.push(ops.gradients(outputs[0], inputs[0]));
  const run = session.makeCallable({ inputs, outputs: outputs.slice(-8), onUnusedInput: 'ignore' });
  try {
    run(...data);
  } finally {
    run.dispose();
  }
}

const RANDOM = [
  { name: 'rand', args: [[2, 3]] },
  { name: 'randn', args: [[2, 3]] },
  { name: 'randint', args: [0, 5, [2]] },
  ...['categorical', 'bernoulli', 'randLike', 'dropout'].map((name) => ({ ...cases[0], name })),
];

/** For each operator, its case with the most arguments. */
const fullest = new Map(
  [...cases, ...RANDOM]
    .map(({ name, args }) => ({
      name,
      args,
      count: JSON.stringify(args, (key, value) => (isTensor(value) ? 0 : value)).length,
    }))
    .sort((a, b) => a.count - b.count)
    .map(({ name, args }) => [name, args]),
);

beforeEach(() => jest.spyOn(console, 'warn').mockImplementation(() => {}));
afterEach(() => jest.restoreAllMocks());

test.each([...fullest])('ops.%s', (name, args) => {
  const variants = args.flatMap((arg, i) => [...variantsOf(arg)].map((variant) => args.with(i, variant)));
  expect(faultsOf(variants, (variant) => compute(variant, (given) => ops[name](...given)))).toEqual([]);
});

const window = { kernelSize: [2, 2], stride: 1, padding: 1 };

test.each([
  ['Linear', { inFeatures: 2, outFeatures: 2 }, [1, 2]],
  [
    'Conv1d',
    { inChannels: 1, outChannels: 1, kernelSize: 2, stride: 1, dilation: 1, padding: 'causal' },
    [1, 1, 3],
  ],
  ['Conv2d', { inChannels: 1, outChannels: 1, groups: 1, dilation: 1, ...window }, [1, 1, 3, 3]],
  ['MaxPool2d', { ...window, dilation: 1 }, [1, 1, 3, 3]],
  ['AvgPool2d', window, [1, 1, 3, 3]],
  ['LayerNorm', { normalizedShape: [2], eps: 1 }, [1, 2]],
  ['BatchNorm', { numFeatures: 2 }, [1, 2, 2]],
  ['Embedding', { numEmbeddings: 2, embeddingDim: 2 }, [1, 2]],
  ['MultiheadAttention', { embedDim: 2, numHeads: 1, kdim: 2, causal: true }, [1, 2, 2]],
  ['LSTM', { inputSize: 2, hiddenSize: 2, numLayers: 1, bidirectional: true }, [1, 2, 2]],
])('nn.%s', (kind, args, shape) => {
  const x = { shape, dtype: kind === 'Embedding' ? 'int64' : 'float32', data: Array(countOf(shape)).fill(0) };
  const run = ([given, input]) =>
    compute([input], ([symbolic]) => new nn[kind](fixture.session, given).forward(symbolic));
  expect(faultsOf(variantsOf([args, x]), run)).toEqual([]);
});
