const { createSession, ops } = require('reflexarc');

const cases = require('../../fixtures/ops/ops.json');
const { expectClose, expectError, numbers, useSession } = require('./support.js');

const fixture = useSession();
const evaluate = (outputs) => fixture.session.makeCallable({ outputs })();
const elements = ({ data }) => data.map((x) => ({ inf: Infinity, '-inf': -Infinity, nan: NaN })[x] ?? x);

function expectTensor(actual, expected) {
  if (expected.shape.length > 0)
    expect([actual.dtype, actual.shape]).toEqual([expected.dtype, expected.shape]);
  else expect(typeof actual).toBe({ int64: 'bigint', bool: 'boolean' }[expected.dtype] ?? 'number');
  expectClose(actual, elements(expected), 2e-5);
}

describe('against PyTorch', () => {
  const needsSizes = ({ name, args }) =>
    name === 'unbind' || name === 'chunk' || (name === 'split' && args[1] === 2);

  function check(testCase, mode, hideSizes) {
    const inputs = [];
    const data = [];
    const symbolic = (arg) => {
      if (Array.isArray(arg)) return arg.map(symbolic);
      if (!arg?.data) return arg;
      const isWeight = testCase.name.startsWith('conv') && inputs.length === 1;
      const shape = arg.shape.map((size, axis) =>
        hideSizes && !isWeight && !(/Nd/.test(testCase.name) && axis === 1) ? null : size,
      );
      data.push({ shape: arg.shape, data: elements(arg) });
      inputs.push(fixture.session.placeholder({ shape, dtype: arg.dtype }));
      return inputs.at(-1);
    };
    const results = [ops[testCase.name](...testCase.args.map(symbolic))].flat();
    const expected = Array.isArray(testCase.result) ? testCase.result : [testCase.result];
    let gradients = [];
    if (testCase.gradients) {
      const weights = { shape: expected[0].shape, data: expected[0].data.map((_, i) => Math.cos(i)) };
      const floats = inputs.filter(({ dtype }) => dtype.startsWith('float'));
      gradients = ops.gradients(ops.mul(results[0], weights), floats, { unconnected: 'zero' });
    }
    const actual = fixture.session.makeCallable({ inputs, outputs: [...results, ...gradients], mode })(
      ...data,
    );
    [...expected, ...(testCase.gradients ?? [])].forEach((tensor, i) => expectTensor(actual[i], tensor));
    expect(results.map(({ dtype }) => dtype)).toEqual(expected.map(({ dtype }) => dtype));
    if (!hideSizes) expect(results.map(({ shape }) => shape)).toEqual(expected.map(({ shape }) => shape));
  }

  test.each(cases.map((testCase) => [testCase.name, testCase]))('%s, case %#', (_, testCase) => {
    check(testCase, 'fast-run', false);
    check(testCase, 'fast-compile', !needsSizes(testCase));
  });

  test('every operator has a case, or a test of its own', () => {
    const others =
      `after cond gradients rand randn randLike randnLike randint bernoulli categorical dropout clip concat
      constant broadcastTo notEqual less lessEqual greater greaterEqual
      l1Loss huberLoss smoothL1Loss binaryCrossEntropy binaryCrossEntropyWithLogits klDiv
      scan whileLoop vmap`.split(/\s+/);
    const tested = new Set([...cases.map(({ name }) => name), ...others]);
    expect(Object.keys(ops).filter((name) => !tested.has(name))).toEqual([]);
  });
});

test('aliases and NumPy spellings', () => {
  const x = fixture.session.variable([[1, 2, 3]]);
  const compared = ['notEqual', 'less', 'lessEqual', 'greater', 'greaterEqual'].map((name) =>
    ops[name](x, 2),
  );
  expect(evaluate(compared).map((result) => numbers(result).join(''))).toEqual([
    '101',
    '100',
    '110',
    '001',
    '011',
  ]);
  expect(numbers(evaluate(ops.clip(ops.concat([x, ops.constant([[9]])], { axis: 1 }), 2, 5)))).toEqual([
    2, 2, 3, 5,
  ]);
  expect(ops.sum(ops.broadcastTo(x, [2, 3]), { axis: 1, keepDims: true }).shape).toEqual([2, 1]);
});

test('plain numbers take the dtype of the other operand', () => {
  const of = (dtype) => fixture.session.placeholder({ shape: [2], dtype });
  expect(evaluate(ops.add(fixture.session.variable(0, { dtype: 'float64' }), 0.1))).toBe(0.1);
  expect(ops.add(of('int32'), [1, 2]).dtype).toBe('int32');
  expect(ops.add(of('int32'), 0.5).dtype).toBe('float32');
  expect(ops.add(of('uint8'), 300).dtype).toBe('int32');
  expect(ops.mul(of('bool'), 2).dtype).toBe('float32');
  expect(evaluate(ops.add(fixture.session.variable(2n ** 60n), 1))).toBe(2n ** 60n + 1n);
});

test('NaN passes through arithmetic, clip and max, and loses comparisons', () => {
  const x = fixture.session.placeholder({ shape: [3] });
  const outputs = [ops.clip(x, 0, 1), ops.maximum(0, x), ops.max(x), ops.relu(x), ops.ge(x, 0), ops.ne(x, x)];
  const results = fixture.session.makeCallable({ inputs: x, outputs })([NaN, 2, -1]);
  expect(results.map(numbers)).toEqual([[NaN, 1, 0], [NaN, 2, 0], [NaN], [NaN, 2, 0], [0, 1, 0], [1, 0, 0]]);
});

test('a shape error is thrown where the node is built, or else at the call', () => {
  const { session } = fixture;
  const [a, open] = [session.placeholder({ shape: [2, 3] }), session.placeholder({ shape: [null] })];
  expectError('shape', () => ops.add(a, [1, 2]), /add.*\[2, 3\] and \[2\]/);
  expectError('shape', () => ops.matmul(a, a), /matmul/);
  expectError('shape', () => ops.reshape(a, [4]));
  expectError('shape', () => ops.reshape(open, [-1, -1]));
  expectError('shape', () => ops.sum(a, 2), /axis 2/);
  expectError('shape', () => ops.cat([a, open]));
  expectError('dtype', () => ops.where(a, 1, 2));
  expectError('dtype', () => ops.indexSelect(a, 0, [0.5]));
  expectError('structure', () => ops.add(a), /argument 2/);
  expectError('structure', () => ops.sum(a, { dims: 1 }), /dims/);
  expectError('limit', () => ops.unsqueeze(session.placeholder({ shape: Array(8).fill(1) }), 0));
  const late = session.makeCallable({ inputs: open, outputs: ops.add(a.shape, open) });
  expectError('shape', () => late([1, 2, 3]), /add/);
  expect(numbers(late([1, 1]))).toEqual([3, 4]);
});

test('an index out of range fails the call', () => {
  const at = fixture.session.placeholder({ shape: [], dtype: 'int32' });
  const f = fixture.session.makeCallable({
    inputs: at,
    outputs: [ops.indexSelect([5, 6], 0, at), ops.oneHot(at, 2)],
  });
  expectError('index', () => f(2), /index 2/);
  expect(f(1).map(numbers)).toEqual([[6], [0, 1]]);
});

test('operations on constants alone join the session that uses them', () => {
  const data = Float32Array.of(1, 2);
  const doubled = ops.mul(2, data);
  data.fill(0);
  expectError('session', () => doubled.shape);
  expect(numbers(evaluate(doubled))).toEqual([2, 4]);
  expect(ops.zeros([3], { session: fixture.session }).shape).toEqual([3]);
});

describe('random numbers', () => {
  const mean = (values) => values.reduce((a, b) => a + b) / values.length;

  test('repeat with the seed, and differ between calls, nodes and seeds', async () => {
    const draws = async (seed) => {
      const session = await createSession({ seed });
      const noise = ops.randn([]);
      const f = session.makeCallable({ outputs: [noise, ops.randn([]), ops.sub(noise, noise)] });
      return [...f(), ...f()];
    };
    const first = await draws(7);
    expect(await draws(7)).toEqual(first);
    expect(new Set([...first, ...(await draws(8))]).size).toBe(9);
    expect(first[2]).toBe(0);
  });

  test('have the right moments and frequencies', () => {
    const half = fixture.session.variable(0.25, { shape: [20000] });
    const logits = ops.expand(ops.log([0.1, 0, 0.9]), [20000, 3]);
    const outputs = [ops.rand([20000]), ops.randLike(half), ops.randnLike(half), ops.randint(2, 5, [20000])];
    const drawn = evaluate([
      ...outputs,
      ops.bernoulli(half),
      ops.dropout(half, 0.2),
      ops.categorical(logits),
    ]).map(numbers);
    expectClose({ data: drawn.map(mean) }, [0.5, 0.5, 0, 3, 0.25, 0.25, 1.8], 4 / Math.sqrt(20000));
    expect(mean(drawn[2].map((x) => x * x))).toBeCloseTo(1, 1);
    expect([...new Set(drawn[3])].sort()).toEqual([2, 3, 4]);
    expect(drawn[6]).not.toContain(1);
  });
});
