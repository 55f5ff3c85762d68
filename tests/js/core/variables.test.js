const { ops } = require('reflexarc');

const { expectError, numbers, useSession } = require('./support.js');

const fixture = useSession();
const input = (shape = [], dtype = undefined) => fixture.session.placeholder({ shape, dtype });
const make = (definition) => fixture.session.makeCallable(definition);
const variable = (...args) => fixture.session.variable(...args);
const evaluate = (outputs) => make({ outputs })();

describe('variables', () => {
  test('take their type from the initial value or the options', () => {
    const described = (v) => [v.dtype, v.shape, v.trainable];
    expect(described(variable([[1, 2]]))).toEqual(['float32', [1, 2], true]);
    expect(described(variable(true))).toEqual(['bool', [], false]);
    expect(described(variable(Int32Array.of(1, 2), { shape: [2, 1] }))).toEqual(['int32', [2, 1], false]);
    expect(described(variable(1, { dtype: 'float64', trainable: false }))).toEqual(['float64', [], false]);
    expect(numbers(variable(7, { shape: [2] }).get())).toEqual([7, 7]);
    expectError('shape', () => variable([1, 2], { shape: [3] }));
    expectError('dtype', () => variable(0.5, { dtype: 'int32' }));
    expectError('limit', () => variable(0, { shape: [2 ** 20, 2 ** 20] }));
  });

  test('keep their shape and dtype', () => {
    const v = variable([1, 2], { name: 'gain' });
    expectError('shape', () => v.set([1, 2, 3]), /gain/);
    expectError('shape', () => v.assign(1));
    expectError('shape', () => v.assignAdd(input([2, 2])));
    expectError('dtype', () => v.set(new Float64Array(2)));
    expectError('dtype', () => v.assignAdd(input([2], 'int32')));
    v.get().data.fill(0);
    expect(numbers(v.get())).toEqual([1, 2]);
  });

  test('every callable sees a set, also through packed weights', () => {
    const [x, w] = [input([null, 2]), variable([[1], [1]])];
    const [f, g] = [ops.matmul(x, w), ops.matmul(x, ops.exp(ops.mul(w, 0)))].map((y) =>
      make({ inputs: x, outputs: y }),
    );
    expect([f([1, 2]), g([1, 2])].map(numbers)).toEqual([[3], [3]]);
    w.set([10, 100]);
    expect([f([1, 2]), f([1, 2, 0, 1]), g([1, 2])].map(numbers)).toEqual([[210], [210, 100], [3]]);
    make({ updates: [[w, ops.neg(w)]] })();
    expect(numbers(f([1, 2]))).toEqual([-210]);
  });
});

describe('effects', () => {
  test('an assign runs only if something depends on it', () => {
    const v = variable(1);
    const assigned = v.assignSub(3);
    expect([evaluate(v), v.get()]).toEqual([1, 1]);
    expect([evaluate([assigned, assigned]), v.get()]).toEqual([[-2, -2], -2]);
    expectError('structure', () => make({ outputs: assigned, updates: [[v, 0]] }));
  });

  test('a read is a snapshot', () => {
    const v = variable(1);
    const read = ops.after([v.assign(2)], () => v.read());
    const later = ops.after([read], () => v.assign(3));
    expect([evaluate(ops.after([later], () => ops.add(read, 0))), v.get()]).toEqual([2, 3]);
  });

  test('unordered reads see the old value, and unordered writes run in order of creation', () => {
    const v = variable(1);
    const [first, second] = [v.assign(10), v.assignAdd(5)];
    expect([evaluate([second, v, first]), v.get()]).toEqual([[15, 1, 10], 15]);
  });

  test('after takes nests, and holds back values that were built before', () => {
    const [v, x] = [variable(0), variable(5).read()];
    expect([evaluate(ops.after([v.assignAdd(1)], () => ({ x, v }))), v.get()]).toEqual([{ x: 5, v: 1 }, 1]);
  });

  test('cond runs the effects of the taken branch alone', () => {
    const [flag, others] = [variable(true), variable(0)];
    const f = make({
      outputs: ops.cond(
        flag,
        () => flag.assign(false),
        () => ops.gt(others.assignAdd(1), 0),
      ),
    });
    expect([f(), flag.get(), others.get()]).toEqual([false, false, 0]);
    expect([f(), flag.get(), others.get()]).toEqual([true, false, 1]);
  });

  test('an assign built outside a cond runs although only the other branch uses it', () => {
    const [v, flag] = [variable(0), input([], 'bool')];
    const outside = v.assignAdd(1);
    expect([
      make({
        inputs: flag,
        outputs: ops.cond(
          flag,
          () => outside,
          () => 9,
        ),
      })(false),
      v.get(),
    ]).toEqual([9, 1]);
  });

  test('conds nest, and reads after them see the branch taken', () => {
    const [v, x] = [variable(100), input()];
    const inner = () =>
      ops.cond(
        ops.gt(x, 10),
        () => v.assign(x),
        () => v.assignAdd(x),
      );
    const outer = ops.cond(ops.gt(x, 0), inner, () => x);
    const f = make({ inputs: x, outputs: [ops.after([outer], () => v), v] });
    expect([f(-1), f(1), f(20)]).toEqual([
      [100, 100],
      [101, 100],
      [20, 101],
    ]);
  });

  test('the branch not taken cannot fail', () => {
    const [at, table] = [input([], 'int32'), variable([5, 6])];
    const picked = ops.cond(
      ops.lt(at, 2),
      () => ops.indexSelect(table, 0, at),
      () => -1,
    );
    const never = ops.cond(
      ops.lt(at, 0),
      () => ops.indexSelect(table, 0, 7),
      () => 0,
    );
    const f = make({ inputs: at, outputs: [picked, never] });
    expect([f(1), f(9)]).toEqual([
      [6, 0],
      [-1, 0],
    ]);
    expectError('index', () => f(-1));
  });

  test('cond checks its branches, and passes on what they throw', () => {
    const [flag, v] = [input([], 'bool'), variable([1, 2])];
    expectError('shape', () =>
      ops.cond(
        flag,
        () => v,
        () => ops.sum(v),
      ),
    );
    expectError('dtype', () =>
      ops.cond(
        flag,
        () => v,
        () => ops.cast(v, 'int32'),
      ),
    );
    expectError('structure', () =>
      ops.cond(
        flag,
        () => ({ a: v }),
        () => ({ b: v }),
      ),
    );
    expectError('dtype', () =>
      ops.cond(
        input(),
        () => v,
        () => v,
      ),
    );
    let leaked;
    ops.cond(
      flag,
      () => (leaked = v.assignAdd(1)),
      () => v,
    );
    expectError('structure', () => ops.neg(leaked), /inside a branch/);
    expectError('structure', () => evaluate(leaked), /inside a branch/);
    const mine = new RangeError('mine');
    const fail = () => {
      throw mine;
    };
    expect(() => ops.cond(flag, fail, fail)).toThrow(mine);
    expect(numbers(evaluate(ops.neg(v)))).toEqual([-1, -2]);
  });

  test('scatters', () => {
    const fresh = () => variable([1, 2, 3, 4, 5, 6, 7, 8]);
    expect(numbers(evaluate(fresh().scatterNdAdd([[4], [3], [1], [7]], [9, 10, 11, 12])))).toEqual([
      1, 13, 3, 14, 14, 6, 7, 20,
    ]);
    expect(evaluate(fresh().scatterNdAdd([[1], [1], [1]], [10, 20, 30])).data[1]).toBe(62);
    expect(
      numbers(
        evaluate(
          variable([
            [1, 2],
            [3, 4],
          ]).scatterNdUpdate([[1]], [[8, 9]]),
        ),
      ),
    ).toEqual([1, 2, 8, 9]);
    expectError('shape', () => fresh().scatterNdAdd([[1]], [1, 2]));
  });

  test('a call that fails changes no variable', () => {
    const [v, count, at] = [variable([1, 2, 3, 4, 5, 6, 7, 8]), variable(0), input([3, 1], 'int32')];
    const f = make({
      inputs: at,
      outputs: ops.after([count.assignAdd(1)], () => v.scatterNdAdd(at, [10, 20, 30])),
    });
    expectError('index', () => f([0, 8, 2]));
    expectError('index', () => f([0, -1, 2]));
    expect([numbers(v.get()), count.get()]).toEqual([[1, 2, 3, 4, 5, 6, 7, 8], 0]);
  });
});

describe('trace', () => {
  test('runs every assign, in program order', () => {
    const v = variable(1);
    const f = fixture.session.trace((x) => {
      const before = v.read();
      v.assign(x);
      const between = v.read();
      v.assignAdd(1);
      return [before, between, v];
    });
    expect([f(2), v.get()]).toEqual([[1, 2, 3], 3]);
  });

  test('keeps the assigns of a branch in that branch', () => {
    const [ups, downs] = [variable(0), variable(0)];
    const f = fixture.session.trace((x) => {
      ops.cond(
        ops.gt(x, 0),
        () => void ups.assignAdd(1),
        () => void downs.assignAdd(1),
      );
      return ops.sub(ups, downs);
    });
    expect([f(1), f(1), f(-1), ups.get()]).toEqual([1, 2, 1, 2]);
  });

  test('traces once for each signature', () => {
    const build = jest.fn(({ x }, scale) => ops.mul(ops.sum(x), scale));
    const f = fixture.session.trace(build);
    expect([f({ x: [1, 2, 3, 4] }, 2), f({ x: Float32Array.of(1, 1, 1, 1) }, 3)]).toEqual([20, 12]);
    expect(build).toHaveBeenCalledTimes(1);
    expect([
      f(
        {
          x: [
            [1, 2],
            [3, 4],
          ],
        },
        1,
      ),
      f({ x: Int32Array.of(5) }, 1),
      f({ x: [0, 0, 0, 1] }, 1),
    ]).toEqual([10, 5, 1]);
    expect(build).toHaveBeenCalledTimes(3);
  });

  test('traces once with a spec', () => {
    const build = jest.fn(({ x }) => ops.mean(x));
    const f = fixture.session.trace(build, { inputSpec: { x: { shape: [null] } } });
    expect([f({ x: [1, 3] }), f({ x: [1, 2, 6] }), build.mock.calls.length]).toEqual([2, 3, 1]);
    expect(f.inputSpec).toEqual({ x: { shape: [null], dtype: 'float32' } });
    expectError('shape', () => f({ x: [[1]] }));
  });

  test('creates variables only in its first trace', () => {
    let count;
    const counter = fixture.session.trace(() => (count ??= variable(0)).assignAdd(1));
    expect([counter(0), counter(0), counter([0, 0])]).toEqual([1, 2, 3]);
    const wasteful = fixture.session.trace((x) => ops.add(x, variable(1)));
    expect(wasteful(1)).toBe(2);
    expectError('structure', () => wasteful([1, 2]), /first trace/);
    expect([wasteful(2), variable(4).get()]).toEqual([3, 4]);
  });
});

describe('gradients', () => {
  test('come in the structure of wrt, with null or zeros where unconnected', () => {
    const [x, idle, whole] = [variable(3), variable([1, 1]), variable(2, { dtype: 'int32' })];
    const y = ops.add(ops.mul(ops.mul(x, x), whole), ops.sum(ops.stopGradient(idle)));
    expect(evaluate(ops.gradients(y, { x, rest: [idle, whole] }))).toEqual({ x: 12, rest: [null, null] });
    expect(numbers(evaluate(ops.gradients(y, idle, { unconnected: 'zero' })))).toEqual([0, 0]);
    expect(ops.gradients(ops.cast(ops.argmax(idle), 'float32'), idle)).toBeNull();
    expectError('dtype', () => ops.gradients(whole, whole));
  });

  test('without wrt cover the trainable variables that y reads', () => {
    const [a, frozen] = [variable(3), variable(5, { trainable: false })];
    variable(1);
    const found = ops.gradients(ops.mul(a, frozen));
    expect([...found.keys()]).toHaveLength(1);
    expect(evaluate([found.get(a), ops.gradients(ops.mul(a, frozen), frozen)])).toEqual([5, 3]);
  });

  test('work on their own results, and for intermediate values', () => {
    const x = input();
    const same = ops.reshape(x, []);
    const orders = [ops.mul(ops.pow(x, 3), same)];
    for (let order = 1; order <= 4; order++) orders.push(ops.gradients(orders.at(-1), x));
    expect(make({ inputs: x, outputs: [...orders, ops.gradients(orders[0], same)] })(2)).toEqual([
      16, 32, 48, 48, 24, 8,
    ]);
  });

  test('follow the branch taken, and never see the NaN of the other', () => {
    const [x, w] = [input(), variable(3)];
    const y = ops.cond(
      ops.gt(x, 0),
      () => ops.mul(ops.sqrt(x), w),
      () => ops.mul(x, x),
    );
    const [dx, dw] = ops.gradients(y, [x, w]);
    const f = make({ inputs: x, outputs: [dx, dw, ops.gradients(dx, x)] });
    expect([f(4), f(-4)]).toEqual([
      [0.75, 2, -0.09375],
      [-8, 0, 2],
    ]);
  });

  test('use the value that was read, and do not flow through an assign', () => {
    const [x, v] = [input(), variable(3)];
    const early = ops.square(v);
    const late = ops.after([v.assign(x)], () => ops.square(v));
    expect(ops.gradients(late, x)).toBeNull();
    expect(make({ inputs: x, outputs: [ops.gradients(early, v), ops.gradients(late, v)] })(10)).toEqual([
      6, 20,
    ]);
  });

  test('see the random numbers that the value saw', () => {
    const x = input();
    const y = ops.cond(
      ops.gt(x, 0),
      () => ops.mul(x, ops.randn([])),
      () => x,
    );
    const [value, slope] = make({ inputs: x, outputs: [y, ops.gradients(y, x)] })(1);
    expect(slope).toBe(value);
  });
});
