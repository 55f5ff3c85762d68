const vm = require('node:vm');

const { createSession, ops } = require('reflexarc');

const { expectClose, expectError, numbers, useSession } = require('./support.js');

const fixture = useSession();
const input = (shape = [], dtype = undefined) => fixture.session.placeholder({ shape, dtype });
const make = (definition) => fixture.session.makeCallable(definition);
const variable = (...args) => fixture.session.variable(...args);

function echo(shape, dtype, options) {
  const x = input(shape, dtype);
  return make({ inputs: { x }, outputs: x, ...options });
}

describe('arguments', () => {
  test('match by name, and results keep their structure', () => {
    const [x, y] = [input(), input()];
    const sum = ops.add(x, ops.mul(2, y));
    const f = make({ inputs: { x, y }, outputs: { one: [sum], deep: [x, [{ y }, []]], none: {} } });
    const expected = { one: [8], deep: [2, [{ y: 3 }, []]], none: {} };
    expect(f({ x: 2, y: 3 })).toStrictEqual(expected);
    expect(f({ y: 3, x: 2 })).toStrictEqual(expected);
    expect(f.inputSpec).toEqual({ x: { shape: [], dtype: 'float32' }, y: { shape: [], dtype: 'float32' } });
    expect(f.outputSpec.one).toEqual([{ shape: [], dtype: 'float32' }]);
  });

  test('are positional for an array, and one for a single value', () => {
    const [x, v] = [input(), input([3])];
    expect(numbers(make({ inputs: [x, { v }], outputs: ops.mul(x, v) })(2, { v: [1, 2, 3] }))).toEqual([
      2, 4, 6,
    ]);
    expect(make({ inputs: v, outputs: ops.sum(v) })([1, 2, 3])).toBe(6);
    expect(make({})()).toEqual([]);
  });

  test('that are missing, surplus or misspelt are refused, also after a good call', () => {
    const [x, y] = [input(), input()];
    const named = make({ inputs: { x, y }, outputs: ops.add(x, y), name: 'adder' });
    const positional = make({ inputs: [x, y], outputs: ops.add(x, y) });
    for (let round = 0; round < 2; round++) {
      expectError('structure', () => named({ x: 1 }), /adder.*"y" is missing/);
      expectError('structure', () => named({ x: 1, Y: 2 }), /"Y"/);
      expectError('structure', () => named({ x: 1, y: 2, z: 3 }), /"z"/);
      expectError('structure', () => named({ x: 1, y: 2 }, 3));
      expectError('structure', () => named([1, 2]));
      expectError('structure', () => named());
      expectError('structure', () => positional(1), /expected 2 arguments/);
      expectError('structure', () => positional(1, 2, 3));
      expect([named({ x: 1, y: 2 }), positional(1, 2)]).toEqual([3, 3]);
    }
  });

  test('take every form of tensor, at the first call and at later ones', () => {
    const forms = [
      [1, 2, 3, 4],
      [
        [1, 2],
        [3, 4],
      ],
      [Float32Array.of(1, 2), Uint8Array.of(3, 4)],
      Float32Array.of(0, 1, 2, 3, 4).subarray(1),
      Uint8ClampedArray.of(1, 2, 3, 4),
      Int16Array.of(1, 2, 3, 4),
      vm.runInNewContext('Float32Array.of(1, 2, 3, 4)'),
      { shape: [2, 2], data: [1, 2, 3, 4] },
      { dtype: 'int8', shape: [2, 2], data: Int8Array.of(1, 2, 3, 4) },
    ];
    const warm = echo([null, 2]);
    const expected = { dtype: 'float32', shape: [2, 2], data: Float32Array.of(1, 2, 3, 4) };
    for (const x of forms) {
      warm({ x: [0, 0, 0, 0] });
      expect([echo([null, 2])({ x }), warm({ x })]).toEqual([expected, expected]);
    }
  });

  test.each([
    ['shape', [2, 2], 'float32', [1, 2, 3]],
    ['shape', [2, 2], 'float32', [[1, 2], [3]]],
    ['shape', [2, 2], 'float32', [[1, 2, 3, 4]]],
    ['shape', [2, 2], 'float32', { shape: [4], data: new Float32Array(4) }],
    ['shape', [2, 2], 'float32', { shape: [2, 2], data: new Float32Array(3) }],
    ['shape', [null, null], 'float32', new Float32Array(4)],
    ['shape', [2, 2], 'float32', 1],
    ['dtype', [2, 2], 'float32', new Float64Array(4)],
    ['dtype', [2, 2], 'float32', new Int32Array(4)],
    ['dtype', [2, 2], 'float32', { dtype: 'int32', shape: [2, 2], data: new Float32Array(4) }],
    ['dtype', [2, 2], 'float32', [1, 2, 3, '4']],
    ['dtype', [2, 2], 'int32', [1, 2, 3, 0.5]],
    ['dtype', [2, 2], 'int8', [1, 2, 3, 312]],
    ['dtype', [2, 2], 'int64', [1, 2, 3, 2n ** 63n]],
    ['dtype', [2, 2], 'int64', [1, 2, 3, NaN]],
    ['dtype', [2, 2], 'bool', [0, 1, 0, 2]],
    ['structure', [2, 2], 'float32', { values: [] }],
    ['structure', [2, 2], 'float32', new Map()],
  ])('%s error %#', (code, shape, dtype, x) => {
    const f = echo(shape, dtype);
    for (let round = 0; round < 2; round++) {
      expectError(code, () => f({ x }));
      expect(
        numbers(
          f({
            x: [
              [1, 0],
              [0, 1],
            ],
          }),
        ),
      ).toEqual([1, 0, 0, 1]);
    }
  });

  test('rank-0 results are plain, and integers stay exact', () => {
    for (const [dtype, x, expected] of [
      ['float32', 0.1, Math.fround(0.1)],
      ['float64', 0.1, 0.1],
      ['int64', 2n ** 62n + 1n, 2n ** 62n + 1n],
      ['int64', -5, -5n],
      ['int32', 7n, 7],
      ['bool', 1, true],
      ['bool', false, false],
    ]) {
      const f = echo([], dtype);
      expect([f({ x }), f({ x })]).toEqual([expected, expected]);
    }
    const [mask, wide] = [echo([2], 'bool'), echo([2], 'int64')];
    for (let round = 0; round < 2; round++) {
      expect(mask({ x: Uint8Array.of(0, 255) }).data).toEqual(Uint8Array.of(0, 1));
      expect(wide({ x: Int32Array.of(-1, 2) }).data).toEqual(BigInt64Array.of(-1n, 2n));
    }
  });

  test('may be empty', () => {
    const x = input([null, 2]);
    const f = make({ inputs: x, outputs: [ops.matmul(x, variable([[1], [1]])), ops.sum(x)] });
    expect(f([])).toEqual([{ dtype: 'float32', shape: [0, 1], data: new Float32Array(0) }, 0]);
  });

  test('keys from a file cannot reach a prototype', () => {
    const x = input();
    const named = (value) => Object.fromEntries([['__proto__', value]]);
    const f = make({ inputs: named(x), outputs: named([x]) });
    for (const result of [f(named(1)), f(named(1))])
      expect(Object.entries(result)).toEqual([['__proto__', [1]]]);
  });
});

describe('inputs', () => {
  test('may be intermediate values, which cuts off what is above', () => {
    const x = input([2]);
    const [first, second] = ops.unbind(ops.exp(x));
    expect(make({ inputs: first, outputs: ops.add(first, 1) })(5)).toBe(6);
    expect(make({ inputs: [x, first], outputs: ops.add(first, second) })([9, 0], 5)).toBe(6);
  });

  test('must be distinct symbolic values, and complete', () => {
    const x = fixture.session.placeholder({ shape: [], name: 'speed' });
    expectError('structure', () => make({ inputs: [x, x], outputs: x }), /already/);
    expectError('structure', () => make({ inputs: [variable(1)], outputs: 1 }));
    expectError('structure', () => make({ inputs: [3], outputs: 1 }));
    expectError('structure', () => make({ outputs: ops.neg(x) }), /speed/);
  });
});

describe('options', () => {
  test('updates all see the old values', () => {
    const [x, y, z] = [variable(4), variable(4), variable(2)];
    const sum = ops.add(ops.mul(5, x), y);
    expect(
      make({
        outputs: z,
        updates: [
          [x, ops.mul(5, x)],
          [y, sum],
          [z, ops.pow(sum, z)],
        ],
      })(),
    ).toBe(2);
    expect([x.get(), y.get(), z.get()]).toEqual([20, 24, 576]);
    make({
      updates: [
        [x, y],
        [y, x],
        [z, 1],
      ],
    })();
    expect([x.get(), y.get(), z.get()]).toEqual([24, 20, 1]);
  });

  test('updates are checked', () => {
    const [v, open] = [variable([1, 2]), input([null])];
    expectError(
      'structure',
      () =>
        make({
          updates: [
            [v, v],
            [v, v],
          ],
        }),
      /twice/,
    );
    expectError('structure', () => make({ updates: [[open, v]] }));
    expectError('shape', () => make({ updates: [[v, ops.sum(v)]] }));
    expectError('dtype', () => make({ updates: [[v, ops.cast(v, 'int32')]] }));
    expectError('shape', () => make({ inputs: open, updates: [[v, open]] })([1, 2, 3]));
    expect(numbers(v.get())).toEqual([1, 2]);
  });

  test('default updates fire for every variable reached, unless turned off', () => {
    const after = (options) => {
      const [x, y, z] = [
        variable(2),
        variable(1),
        variable(-1, { defaultUpdate: (self) => ops.sub(self, 1) }),
      ];
      x.defaultUpdate = ops.sub(x, y);
      y.defaultUpdate = z;
      const f = make({ outputs: x, ...options({ x, y }) });
      x.defaultUpdate = undefined;
      f();
      return [x.get(), y.get(), z.get()];
    };
    expect(after(() => ({}))).toEqual([1, -1, -2]);
    expect(after(() => ({ noDefaultUpdates: [] }))).toEqual([1, -1, -2]);
    expect(after(() => ({ noDefaultUpdates: true }))).toEqual([2, 1, -1]);
    expect(after(({ y }) => ({ noDefaultUpdates: [y] }))).toEqual([1, 1, -1]);
    expect(after(({ x }) => ({ updates: [[x, 7]] }))).toEqual([7, 1, -1]);
    expectError('structure', () => after(() => ({ noDefaultUpdates: 'yes' })));
    expectError('structure', () => make({ outputs: variable(0, { defaultUpdate: input() }) }));
  });

  test('givens are substituted at once, in outputs and updates', () => {
    const a = variable(1, { defaultUpdate: (self) => ops.add(self, 3) });
    const shifted = make({ outputs: ops.add(a, 10), givens: [[a, ops.add(a, 10)]] });
    expect([shifted(), shifted()]).toEqual([21, 34]);
    expect(make({ outputs: ops.add(a, 10), givens: [[a, 5]] })()).toBe(15);
    expect(a.get()).toBe(27);

    const x = input();
    const [p, q] = [ops.add(x, 1), ops.mul(x, 10)];
    expect(
      make({
        inputs: x,
        outputs: ops.sub(p, q),
        givens: [
          [p, q],
          [q, p],
        ],
      })(2),
    ).toBe(17);
    expectError('structure', () => make({ inputs: x, outputs: p, givens: [[x, 1]] }));
  });

  test('givens reach into branches and gradients', () => {
    const [x, y, w] = [input(), input(), variable(3)];
    const branch = ops.cond(
      ops.gt(x, 0),
      () => ops.mul(w, x),
      () => 0,
    );
    const outputs = [branch, ops.gradients(ops.mul(branch, y), x)];
    expect(
      make({
        inputs: y,
        outputs,
        givens: [
          [x, y],
          [w, ops.add(y, 1)],
        ],
      })(4),
    ).toEqual([20, 20]);
  });

  test('rebuildStrict: false lets a given have another type', () => {
    const [vector, matrix] = [input([2]), input([3, 2], 'float64')];
    const definition = {
      inputs: matrix,
      outputs: [ops.add(vector, 0.1), ops.mean(vector)],
      givens: [[vector, matrix]],
    };
    expectError('dtype', () => make(definition), /rebuildStrict/);
    expectError('shape', () => make({ ...definition, givens: [[vector, ops.cast(matrix, 'float32')]] }));
    const f = make({ ...definition, rebuildStrict: false });
    expect(f.outputSpec[0]).toEqual({ shape: [3, 2], dtype: 'float64' });
    const [sums, mean] = f([0, 1, 2, 3, 4, 8]);
    expect([sums.data[0], mean]).toEqual([0.1, 3]);
  });

  test('onUnusedInput', () => {
    const [x, idle] = [input(), input()];
    const definition = { inputs: { x, idle }, outputs: x };
    expectError('structure', () => make(definition), /idle/);
    expectError('structure', () => make({ inputs: x, outputs: x, onUnusedInput: 'loud' }), /loud/);
    const warn = jest.spyOn(console, 'warn').mockImplementation(() => {});
    const quiet = make({ ...definition, onUnusedInput: 'ignore' });
    make({ ...definition, updates: [[variable(0), idle]] });
    expect(warn).not.toHaveBeenCalled();
    expect(make({ ...definition, onUnusedInput: 'warn' })({ x: 1, idle: 2 })).toBe(1);
    expect(warn.mock.calls).toEqual([[expect.stringMatching(/idle/)]]);
    warn.mockRestore();
    expectError('structure', () => quiet({ x: 1 }));
  });

  test('allowInputDowncast', () => {
    const [bytes, floats] = ['int8', 'float32'].map((dtype) =>
      echo([1], dtype, { allowInputDowncast: true }),
    );
    for (let round = 0; round < 2; round++) {
      expect(numbers(bytes({ x: Int32Array.of(312) }))).toEqual([56]);
      expect(numbers(floats({ x: Float64Array.of(0.1) }))).toEqual([Math.fround(0.1)]);
    }
  });

  test('acceptInplace: false refuses assigns but takes updates', () => {
    const v = variable(1, { name: 'count' });
    expectError('structure', () => make({ outputs: v.assignAdd(1), acceptInplace: false }), /count/);
    make({ updates: [[v, 5]], acceptInplace: false })();
    expect(v.get()).toBe(5);
  });

  test('modes give the same answers by other means', () => {
    const x = input([1, 2]);
    const outputs = ops.tanh(
      ops.add(
        ops.matmul(
          x,
          variable([
            [1, 2],
            [3, 4],
          ]),
        ),
        [1, -1],
      ),
    );
    const steps = {};
    for (const mode of ['fast-run', 'fast-compile', 'debug', 'nan-guard']) {
      const f = make({ inputs: x, outputs, mode, profile: true });
      expectClose(f([0.1, -0.1]), [Math.tanh(0.8), Math.tanh(-1.2)]);
      steps[mode] = f.profile.steps.length;
    }
    expect(steps).toEqual({ 'fast-run': 1, 'fast-compile': 3, debug: 1, 'nan-guard': 3 });
    expectError('structure', () => make({ mode: 'turbo' }), /turbo/);
  });

  test('nan-guard names the first node, lets infinities pass, and changes nothing', () => {
    const [x, v] = [input(), variable(0)];
    const f = make({ inputs: x, outputs: ops.exp(ops.log(x)), updates: [[v, x]], mode: 'nan-guard' });
    expectError('nan', () => f(-1), /^log makes NaN/);
    expect(v.get()).toBe(0);
    expect(f(0)).toBe(0);
    expectError('nan', () => make({ inputs: x, outputs: x, mode: 'nan-guard' })(NaN));
  });

  test('profile', () => {
    const x = input([null]);
    const f = make({ inputs: x, outputs: ops.sum(x), profile: true, name: 'total' });
    for (const length of [2, 3, 2]) f(new Float32Array(length));
    expect(f.profile).toMatchObject({
      name: 'total',
      calls: 3,
      compilations: 2,
      steps: [{ calls: 2 }, { calls: 1 }],
    });
    expect(f.profile.compileMs).toBeGreaterThan(0);
    expect(make({ name: undefined, profile: undefined }).profile).toBeUndefined();
    expectError('structure', () => make({ update: [] }), /update/);
  });
});

describe('into', () => {
  test('fills the typed arrays of the caller', () => {
    const x = input([null]);
    const f = make({ inputs: x, outputs: { twice: ops.mul(x, 2), rest: [ops.argmax(x)] } });
    const out = { twice: new Float32Array(2), rest: [new BigInt64Array(1)] };
    expect(f.into(out, [1, 2])).toBe(out);
    expect(out).toEqual({ twice: Float32Array.of(2, 4), rest: [BigInt64Array.of(1n)] });
  });

  test('changes no variable when a target does not fit', () => {
    const v = variable([0, 0]);
    const f = make({ outputs: { v: v.assignAdd(1) } });
    expectError('shape', () => f.into({ v: new Float32Array(3) }), /out\.v/);
    expectError('dtype', () => f.into({ v: new Int32Array(2) }));
    expectError('structure', () => f.into({ w: new Float32Array(2) }));
    expectError('structure', () => f.into({ v: [0, 0] }));
    expect(numbers(f.into(f()).v)).toEqual([2, 2]);
  });
});

describe('sessions', () => {
  test('do not mix', async () => {
    const other = await createSession();
    const [here, there] = [input(), other.placeholder({ shape: [] })];
    expectError('session', () => ops.add(here, there));
    expectError('session', () => make({ inputs: there, outputs: there }));
    expectError('session', () => make({ updates: [[other.variable(1), 2]] }));
  });

  test('refuse every use after close', () => {
    const [x, v] = [input(), variable(1)];
    const f = make({ inputs: x, outputs: ops.add(x, v) });
    const kept = v.get();
    f(1);
    fixture.session.close();
    fixture.session.close();
    for (const use of [
      () => f(1),
      () => v.get(),
      () => ops.neg(x),
      () => input(),
      () => fixture.session.memory(),
    ]) {
      expectError('closed', use);
    }
    f.dispose();
    expect(kept).toBe(1);
  });

  test('a disposed callable throws', () => {
    const f = echo([]);
    f({ x: 1 });
    f.dispose();
    f.dispose();
    expectError('closed', () => f({ x: 1 }), /disposed/);
  });
});
