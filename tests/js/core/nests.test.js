const { nest, ops, spec } = require('reflexarc');

const { expectError, seeded, useSession } = require('./support.js');

const fixture = useSession();

test('leaves come depth first, with keys sorted', () => {
  const tensor = { shape: [1], data: [7] };
  const value = { b: 1, a: [2, {}, [3]], 10: tensor, 2: spec.tensor([2]), c: null, d: Float32Array.of(1) };
  expect(nest.flatten(value)).toEqual([tensor, spec.tensor([2]), 2, 3, 1, null, Float32Array.of(1)]);
  expect(nest.paths(value)).toEqual(['10', '2', 'a.0', 'a.2.0', 'b', 'c', 'd']);
  expect(nest.pack({ b: 0, a: [0] }, ['x', 'y'])).toEqual({ a: ['x'], b: 'y' });
  expect(nest.map((a, b) => a + b, { p: 1, q: [2] }, { q: [20], p: 10 })).toEqual({ p: 11, q: [22] });
  expect(nest.map({ p: [1] }, (a) => -a)).toEqual({ p: [-1] });
});

test('nests that do not match are refused', () => {
  expectError('structure', () => nest.pack([0, 0], [1]));
  expectError('structure', () => nest.map(Math.max, { p: [1] }, { p: [1, 2] }), /^p: /);
  expectError('structure', () => nest.map(Math.max, { p: 1 }, { q: 1 }));
});

test('nesting stops at 64 levels', () => {
  const x = fixture.session.placeholder({ shape: [] });
  const deep = (levels, leaf) => (levels === 0 ? leaf : { in: deep(levels - 1, leaf) });
  expect(fixture.session.makeCallable({ inputs: deep(64, x), outputs: deep(64, x) })(deep(64, 1))).toEqual(
    deep(64, 1),
  );
  expectError('limit', () => fixture.session.makeCallable({ inputs: x, outputs: deep(65, x) }));
  const cycle = [];
  cycle.push(cycle);
  expectError('limit', () => nest.flatten(cycle));
  expectError('limit', () => fixture.session.makeCallable({ outputs: cycle }));
  expectError('limit', () => ops.add(x, cycle));
});

test('random nests come back in the same structure', () => {
  for (let seed = 0; seed < 60; seed++) {
    const random = seeded(seed);
    const grow = (depth) => {
      const children = Array.from({ length: random.below(4) }, () =>
        depth > 0 && random.below(2) ? grow(depth - 1) : random.below(100),
      );
      const keys = ['shape', '10', 'é', '2', 'data', 'a.b', ''].filter(() => random.below(4) > 0);
      return random.below(2)
        ? children
        : Object.fromEntries(keys.slice(0, children.length).map((key, i) => [key, children[i]]));
    };
    const values = { root: grow(3) };
    const inputs = nest.map(() => fixture.session.placeholder({ shape: [] }), values);
    const f = fixture.session.makeCallable({ inputs, outputs: nest.map(ops.square, inputs) });
    const expected = nest.map((x) => x * x, values);
    expect([f(values), f(values)]).toStrictEqual([expected, expected]);
    expect(nest.pack(values, nest.flatten(values))).toStrictEqual(values);
  }
});

describe('specs', () => {
  test('are checked', () => {
    expect(spec.bounded([2], 'int32', 0, [3, 4])).toEqual({
      shape: [2],
      dtype: 'int32',
      min: 0,
      max: [3, 4],
    });
    expect(spec.bounded([])).toEqual({ shape: [], dtype: 'float32', min: 0, max: 1 });
    expectError('structure', () => spec.bounded([2, 2], 'float32', [0, 2], 1));
    expectError('shape', () => spec.bounded([2], 'float32', [0, 0, 0], 1));
    expectError('shape', () => spec.tensor([-1]));
    expectError('dtype', () => spec.tensor([1], 'float'));
    expectError('limit', () => spec.tensor(Array(9).fill(1)));
  });

  test('give zeros and outer ranks', () => {
    const specs = { h: spec.tensor([2]), steps: [spec.tensor([], 'int64')] };
    expect(spec.zeros(specs, 1)).toEqual({
      h: { dtype: 'float32', shape: [1, 2], data: new Float32Array(2) },
      steps: [{ dtype: 'int64', shape: [1], data: new BigInt64Array(1) }],
    });
    expect(spec.outerRank(spec.zeros(specs, [4, 3]), specs)).toBe(2);
    expect(spec.outerRank({ h: [0, 0], steps: [0] }, specs)).toBe(0);
    expect(spec.outerRank(fixture.session.placeholder({ shape: [null, 2] }), specs.h)).toBe(1);
    expectError('shape', () => spec.outerRank({ h: [[0, 0]], steps: [0] }, specs), /steps\.0/);
    expectError('shape', () => spec.outerRank([0, 0, 0], specs.h));
  });
});
