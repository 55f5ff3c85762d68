const util = require('node:util');
const { nest, nn, ops, spec } = require('reflexarc');

const { expectError, numbers, useSession } = require('../core/support.js');

const fixture = useSession();
const evaluate = (outputs) => fixture.session.makeCallable({ outputs })();

describe('an argument means the same at a new shape and at a seen one', () => {
  class Fields {
    constructor(x) {
      Object.assign(this, { x, inner: [{ y: 1 }] });
    }
  }
  class Getters {
    #x;
    constructor(x) {
      this.#x = x;
    }
    get x() {
      return this.#x;
    }
    get inner() {
      return [
        new (class {
          y = 1;
        })(),
      ];
    }
  }
  class Shaped {
    shape = [1, 2];
    data = Float32Array.of(1, 2);
  }
  const plain = (x) => ({ x, inner: [{ y: 1 }] });
  const detached = new Float32Array(2);
  structuredClone(detached.buffer, { transfer: [detached.buffer] });

  test.each([
    ['a flat array', plain([1, 2]), [2, 3]],
    ['nested arrays', plain([[1, true]]), [2, 2]],
    ['rows of typed arrays', plain([Int8Array.of(1, 2)]), [2, 3]],
    ['bigints', plain([1n, 2n]), [2, 3]],
    ['a view of shared memory', plain(new Float32Array(new SharedArrayBuffer(16), 8).fill(4)), [5, 5]],
    ['shape and data', plain({ shape: [1, 2], data: [1, 2], dtype: 'float32' }), [2, 3]],
    ['a tensor of a class', plain(new Shaped()), [2, 3]],
    ['an instance with fields', new Fields([1, 2]), [2, 3]],
    ['an instance with getters', new Getters([1, 2]), [2, 3]],
    ['inherited entries', Object.create(plain([1, 2])), [2, 3]],
    ['no prototype', Object.assign(Object.create(null), plain([1, 2])), [2, 3]],
    ['a proxy', new Proxy(plain(new Proxy([1, 2], {})), {}), [2, 3]],
    ['an instance with a surplus field', Object.assign(new Getters([1, 2]), { z: 1, w: 2 }), 'structure'],
    ['a surplus key that is undefined', { ...plain([1, 2]), z: undefined }, 'structure'],
    ['a missing leaf', plain(undefined), 'structure'],
    ['a hole', plain(Object.assign(new Array(2), [1])), 'structure'],
    ['a Map', new Map(Object.entries(plain([1, 2]))), 'structure'],
    ['a DataView', plain(new DataView(new ArrayBuffer(8))), 'structure'],
    ['strings', plain(['1', '2']), 'dtype'],
    ['wider data', plain(Float64Array.of(1, 2)), 'dtype'],
    ['a false dtype', plain({ shape: [1, 2], data: Float32Array.of(1, 2), dtype: 'int32' }), 'dtype'],
    ['too little data', plain({ shape: [1, 2], data: [1] }), 'shape'],
    ['a detached array', plain({ shape: [1, 2], data: detached }), 'shape'],
  ])('%s', (_, argument, expected) => {
    const { session } = fixture;
    const [x, y] = [[null, 2], []].map((shape) => session.placeholder({ shape }));
    const run = session.makeCallable({ inputs: { x, inner: [{ y }] }, outputs: ops.add(x, y) });
    for (let call = 0; call < 2; call++) {
      if (typeof expected === 'string') expectError(expected, () => run(argument));
      else expect(numbers(run(argument))).toEqual(expected);
      run(plain([7, 7]));
    }
  });

  test('a traced function takes an instance too', () => {
    const run = fixture.session.trace(({ x, inner }) => ops.add(x, inner[0].y));
    for (const x of [[1], [1], [1, 2]])
      expect(numbers(run(new Fields(x)))).toEqual(x.map((item) => item + 1));
  });
});

describe('nest and the core agree on what is a leaf', () => {
  /** Every object with some of these under the keys that a leaf has. */
  const objectsOf = (shapes, others) =>
    shapes.flatMap((shape) => others.map((other) => ({ ...(shape !== undefined && { shape }), ...other })));

  test('among operands', () => {
    const { session } = fixture;
    const [x, tensor] = [session.variable(1).read(), { shape: [1], data: [3] }];
    const leaves = objectsOf([[1], [1, 1], []], [{ data: [1] }, { data: Int32Array.of(1), dtype: 'int32' }]);
    const nests = objectsOf(
      [undefined, x, [x], [tensor], { x }],
      [{ x }, { data: x }, { data: [x] }, { data: Float32Array.of(1) }, { dtype: x }],
    );
    for (const outputs of [...leaves, ...nests]) {
      expect(nest.paths(session.makeCallable({ outputs }).outputSpec)).toEqual(nest.paths(outputs));
      expect(nest.flatten(outputs)[0] === outputs).toBe(leaves.includes(outputs));
    }
  });

  test('among specs', () => {
    const one = spec.tensor([2]);
    const leaves = objectsOf([null, [], [2], [null, 2]], [{ dtype: 'int32' }]);
    const nests = objectsOf([undefined, one, [one], { one }], [{ one }, { dtype: one }, { data: [one] }]);
    for (const inputSpec of [...leaves, ...nests]) {
      expect(nn.wrap(fixture.session, (input) => input, { inputSpec }).inputSpec).toEqual(inputSpec);
      expect(nest.flatten(inputSpec)[0] === inputSpec).toBe(leaves.includes(inputSpec));
    }
  });
});

test.each(['uint8', 'int8'])('%s accumulates in int32', (dtype) => {
  const x = fixture.session.variable([120, 100, 125], { dtype });
  const results = [ops.sum(x), ops.prod(x), ops.cumsum(x, 0)];
  expect(results.map((result) => result.dtype)).toEqual(Array(3).fill('int32'));
  expect(evaluate(results).map(numbers)).toEqual([[345], [1500000], [120, 220, 345]]);
  expect(evaluate(ops.mean(x))).toBe(115);
});

test.each([
  ['atan2', Math.atan2],
  ['floorDivide', (a, b) => (b === 0 ? a / b : undefined)],
])('%s is right at zeros and infinities', (name, expected) => {
  const edges = [-Infinity, -2, -0, 0, 1, Infinity];
  const [a, b] = [[6, 1], [6]].map((shape) => fixture.session.variable(edges, { shape }));
  const got = numbers(evaluate(ops[name](a, b)));
  const wanted = edges.flatMap((x) => edges.map((y) => expected(x, y)));
  expect(got).toEqual(
    wanted.map((x) => (x === undefined ? expect.anything() : Number.isFinite(x) ? expect.closeTo(x, 5) : x)),
  );
});

test('constants that share a hash stay apart', () => {
  // The top bit of one word of 64 moves two bits of the hash in src/transforms/fingerprint.cpp, and the next word
  // moves them back.
  const first = Float32Array.of(1, 2, 3, 4);
  const second = first.slice();
  new BigUint64Array(second.buffer).set(
    new BigUint64Array(first.buffer).map((word, at) => word ^ (1n << 63n) ^ (BigInt(at) << 34n)),
  );
  const { session } = fixture;
  const v = session.variable([1, 1, 1, 1]);
  const products = [first, second].map((constant) => ops.mul(v, constant));
  const apart = products.map((outputs) => session.makeCallable({ outputs }));
  const expected = [[...first], [...second]];
  expect([apart.map((f) => numbers(f())), evaluate(products).map(numbers)]).toEqual([expected, expected]);
});

test('an unknown class has no log-probability', () => {
  const logits = fixture.session.variable([[0, 1, 2]]).read();
  for (const at of [-1, 3])
    expectError(
      'index',
      () => evaluate(new nn.Categorical({ logits }).logProb([at])),
      RegExp(`index ${at} `),
    );
});

test('std has a gradient of zero where nothing varies', () => {
  const x = fixture.session.variable([1, 1, 1]);
  expect(numbers(evaluate(ops.gradients(ops.std(x), x))).map(Math.abs)).toEqual([0, 0, 0]);
  const standardised = ops.div(ops.sub(x, ops.mean(x)), ops.add(ops.std(x), 1e-8));
  expect(numbers(evaluate(ops.gradients(ops.mul(standardised, [1, 2, 3]), x))).every(Number.isFinite)).toBe(
    true,
  );
});

test.each([-1, -3, -100, 3])('crossEntropy refuses the class %d', (target) => {
  const { session } = fixture;
  const classes = session.placeholder({ shape: [null], dtype: 'int32' });
  const loss = session.makeCallable({ inputs: classes, outputs: ops.crossEntropy([[0, 1, 2]], classes) });
  expectError('index', () => loss([target]));
  expectError('index', () => evaluate(ops.crossEntropy([[0, 1, 2]], [target])));
  expect(loss([2])).toBeCloseTo(Math.log(1 + Math.exp(-1) + Math.exp(-2)));
});

test("JavaScript's arithmetic on a symbolic value points to ops", () => {
  const { session } = fixture;
  for (const value of [session.placeholder({ shape: [] }), session.variable(1), ops.zeros([])]) {
    for (const compute of [() => 0.5 * value, () => value > 0, () => -value, () => Math.tanh(value)]) {
      expectError('structure', compute, /use ops\./);
    }
    expect([`${value}`, '' + value]).toEqual([String(value), String(value)]);
  }
});

test('a loss warns once when its target broadcasts', () => {
  const { session } = fixture;
  const warn = jest.spyOn(console, 'warn').mockImplementation(() => {});
  const warningsFor = (shapes, ...calls) => {
    warn.mockClear();
    const inputs = shapes.map((shape) => session.placeholder({ shape }));
    const loss = session.makeCallable({ inputs, outputs: ops.mseLoss(...inputs) });
    for (const args of calls) loss(...args);
    return warn.mock.calls.flat();
  };
  expect(
    warningsFor(
      [[null, 1], [null]],
      [
        [1, 2],
        [1, 2],
      ],
      [[1], [1]],
    ),
  ).toEqual([expect.stringMatching(/mseLoss.*broadcast/)]);
  expect(warningsFor([[null], [null]], [[1, 2], [1]])).toHaveLength(1);
  expect(
    warningsFor(
      [
        [null, 1],
        [null, 1],
      ],
      [
        [1, 2],
        [1, 2],
      ],
    ),
  ).toEqual([]);
  warn.mockRestore();
});

test('a trace keeps a bounded number of signatures', () => {
  const { session } = fixture;
  let traces = 0;
  const energy = session.trace((x) => (traces++, ops.sum(x)));
  const samples = new Float32Array(161000).fill(1);
  for (let length = 160000; length < 160100; length++) {
    expect([energy(samples.subarray(0, length)), energy([1, 2])]).toEqual([length, 3]);
  }
  expect(traces).toBe(101);
  expect(session.memory().usedBytes).toBeLessThan(16e6);
  expect(energy(samples.subarray(0, 160000))).toBe(160000);
});

test('a common slip is named, with the way out', async () => {
  const { session } = fixture;
  const x = session.placeholder({ shape: [2] });
  const run = session.makeCallable({ inputs: { x }, outputs: x });
  class OrtTensor {
    dims = [2];
    get data() {
      return new Float32Array(2);
    }
  }
  for (const tensor of [{ dims: [2], data: new Float32Array(2) }, new OrtTensor()]) {
    expectError('structure', () => run({ x: tensor }), /input "x".*dims as shape/);
    expectError('structure', () => ops.add(x, tensor), /dims as shape/);
  }
  const promise = Promise.resolve();
  const forgetful = [
    () => run({ x: promise }),
    () => run(promise),
    () => session.makeCallable(promise),
    () => nn.batched(promise),
    () => new nn.Linear(promise, {}),
    () => nn.wrap(session, promise),
  ];
  for (const slip of forgetful) expect(slip).toThrow(/await/);
  await expect(session.save(promise)).rejects.toThrow(/await/);
  expectError('structure', () => ops.add(x, x, { alpha: 2 }), /"alpha": it takes none/);
  expectError('structure', () => ops.sum(x, { x: 1 }), /the options are: dim keepdim$/);
});

test('text crosses into the core and back whole', () => {
  for (const name of ['', 'é€😀', 'a\0b\0', '100%25', 'x'.repeat(70000)]) {
    expect(fixture.session.variable(0, { name }).name).toBe(name);
  }
  expect(fixture.session.variable(0, { name: 'a\ud800' }).name).toBe('a\ufffd');
});

test('console.log says what a thing is', () => {
  const { session } = fixture;
  const gru = new nn.GRU(session, { inputSize: 3, hiddenSize: 2, bias: false });
  const x = session.placeholder({ shape: [null, 3] });
  const gone = new nn.Flatten(session);
  gone.dispose();
  const things = [
    x,
    ops.zeros([2]),
    session.variable([1n], { name: 'steps' }),
    gru,
    Object.assign(new nn.Module(session), { w: gru.weight_ih_l0 }),
    session.makeCallable({ inputs: { x }, outputs: [ops.argmax(x, 1)], name: 'pick' }),
    session.trace((y) => y),
    gone,
  ];
  // A browser's console runs no code: it shows an object's fields, and a function's source.
  expect(things.slice(0, 3).map((thing) => ({ ...thing }))).toEqual([
    { is: 'float32[?, 3]' },
    { is: 'of zeros' },
    { is: '"steps" int64[1]' },
  ]);
  for (const callable of things.slice(5, 7))
    expect(Function.prototype.toString.call(callable)).toMatch(/^Callable\(/);
  expect(things.map((thing) => util.inspect(thing))).toEqual([
    'Value float32[?, 3]',
    'Value of zeros',
    'Variable "steps" int64[1], not trainable',
    'GRU { input: float32[3], state: float32[2], variables: [weight_ih_l0, weight_hh_l0] }',
    'Module { variables: [w] }',
    'Callable pick { x: float32[?, 3] } => [ int64[?] ]',
    'Callable (not traced yet)',
    'Flatten (the module was disposed)',
  ]);
});
