const { ops } = require('reflexarc');

const expected = require('../../fixtures/loops/expected.json');
const { expectClose, expectError, numbers, useSession } = require('./support.js');

const fixture = useSession();
const input = (shape, dtype) => fixture.session.placeholder({ shape, dtype });
const make = (options) => fixture.session.makeCallable(options);

function recur(w, start, xs) {
  return ops.scan(
    ({ h }, x) => {
      const next = ops.tanh(ops.add(ops.matmul(h, w), x));
      return [{ h: next }, ops.sum(ops.mul(next, x), -1)];
    },
    { h: start },
    xs,
  );
}

describe('scan', () => {
  test.each(['fast-run', 'fast-compile', 'debug'])('it and its gradients follow PyTorch in %s', (mode) => {
    const w = fixture.session.variable(expected.w);
    const [start, xs] = [input([null, 3]), input([null, null, 3])];
    const [{ h }, ys] = recur(w, start, xs);
    const loss = ops.add(ops.sum(ops.sin(ys)), ops.sum(ops.square(h)));
    const [byW, byStart, byXs] = ops.gradients(loss, [w, start, xs]);
    const curvature = ops.gradients(ops.sum(ops.square(byW)), w);
    const outputs = { h, ys, byW, byStart, byXs, curvature };
    const results = make({ inputs: [start, xs], outputs, mode })(expected.start, expected.xs);
    for (const [name, result] of Object.entries(results)) {
      expect(result.shape).toEqual(expected[name].shape);
      expectClose(result, expected[name].data, 1e-4);
    }
  });

  test('a step of training follows the gradient, in a plan as long at any length', () => {
    const steps = [5, 2000].map((length) => {
      const w = fixture.session.variable(expected.w);
      const xs = input([length, 2, 3]);
      const [{ h }, ys] = recur(w, expected.start, xs);
      const slope = ops.gradients(ops.add(ops.sum(ops.sin(ys)), ops.sum(ops.square(h)))).get(w);
      const train = make({ inputs: xs, updates: [[w, ops.sub(w, slope)]], profile: true });
      train(length === 5 ? expected.xs : new Float32Array(length * 6));
      const stepped = expected.w.data.map((x, i) => x - expected.byW.data[i]);
      if (length === 5) expectClose(w.get(), stepped, 1e-4);
      return train.profile.steps.length;
    });
    expect(steps[1]).toBe(steps[0]);
  });

  test('it takes no rows, no carry, no y, and loops inside it', () => {
    const xs = input([null, 2]);
    const [total, none] = ops.scan((sum, x) => [ops.add(sum, x), null], ops.zeros([2]), xs);
    const [nothing, sums] = ops.scan(
      (_, row) => [null, ops.scan((sum, x) => [ops.add(sum, x), null], 10, row)[0]],
      null,
      xs,
    );
    expect([none, nothing]).toEqual([null, null]);
    const f = make({ inputs: xs, outputs: [total, sums] });
    expect(f([1, 2, 3, 4]).map(numbers)).toEqual([
      [4, 6],
      [13, 17],
    ]);
    expect(f({ shape: [0, 2], data: [] }).map(numbers)).toEqual([[0, 0], []]);
  });

  test('each trip draws its own random numbers, and givens reach into the step', () => {
    const [xs, scale] = [input([6]), input([])];
    const [, drawn] = ops.scan((_, x) => [null, ops.mul(scale, ops.add(x, ops.randLike(x)))], null, xs);
    const values = numbers(make({ inputs: xs, outputs: drawn, givens: [[scale, -1]] })(new Float32Array(6)));
    expect(new Set(values).size).toBe(6);
    expect(values.every((value) => value <= 0 && value > -1)).toBe(true);
  });

  test('bad steps are named', () => {
    const xs = input([4, 2]);
    const v = fixture.session.variable(0);
    expectError('structure', () => ops.scan((carry) => carry, 0, xs), /\[carry, y\]/);
    expectError('shape', () => ops.scan((_, x) => [x, null], 0, xs), /carried/);
    expectError('structure', () => ops.scan((carry) => [{ carry }, null], 0, xs), /next carry/);
    expectError('shape', () => ops.scan((carry) => [carry, null], 0, [xs, input([3])]), /4 and 3 rows/);
    expectError('unsupported', () => ops.scan((carry) => [v.assign(carry), null], 0, xs), /inside a loop/);
    let escaped;
    ops.scan((carry, x) => [carry, (escaped = x)], 0, xs);
    expectError('structure', () => ops.neg(escaped), /outside/);
  });
});

describe('whileLoop', () => {
  test('it follows PyTorch, and one plan serves every count of trips', () => {
    const w = fixture.session.variable(expected.w);
    const start = input([2, 3]);
    const outputs = ops.whileLoop(
      ({ grown }) => ops.lt(ops.sum(ops.abs(grown)), 100),
      ({ grown, trips }) => ({
        grown: ops.add(ops.mul(grown, 1.5), ops.select(w, 0, 0)),
        trips: ops.add(trips, 1),
      }),
      { grown: start, trips: 0 },
    );
    const f = make({ inputs: start, outputs, profile: true });
    const { grown, trips } = f(expected.start);
    expect(trips).toBe(expected.trips);
    expectClose(grown, expected.grown.data);
    expect(f(new Float32Array(6).fill(50)).trips).toBe(0);
    expect(f.profile.compilations).toBe(1);
  });

  test('all loops of a call share the limit on trips', () => {
    const limit = input([]);
    const count = (from) =>
      ops.whileLoop(
        (i) => ops.lt(i, limit),
        (i) => ops.add(i, 1),
        from,
      );
    const total = ops.whileLoop(
      ([i]) => ops.lt(i, limit),
      ([i, sum]) => [ops.add(i, 1), ops.add(sum, count(i))],
      [ops.mul(limit, 0), 0],
    );
    const f = make({ inputs: limit, outputs: total[1] });
    expectError('limit', () => f(1e6), /1000000 trips/);
    expect(f(10)).toBe(100);
  });
});

describe('vmap', () => {
  test('gradients of single examples follow PyTorch', () => {
    const w = fixture.session.variable(expected.w);
    const rows = input([null, 3]);
    const perRow = ops.vmap((row) => ops.gradients(ops.sum(ops.tanh(ops.matmul(row, w))), w))(rows);
    const result = make({ inputs: rows, outputs: perRow })(expected.rows);
    expect(result.shape).toEqual(expected.perRow.shape);
    expectClose(result, expected.perRow.data);
  });

  test('it maps over nests, itself and scan', () => {
    const [start, xs] = [input([2, 3]), input([2, 5, 3])];
    const w = fixture.session.variable(expected.w);
    const [{ h }, ys] = ops.vmap((row, { steps }) => recur(w, row, steps))(start, { steps: xs });
    const doubled = ops.vmap(ops.vmap((x) => ops.mul(x, 2)))(start);
    const byRow = [0, 1].flatMap((row) =>
      [0, 1, 2, 3, 4].flatMap((t) => expected.xs.data.slice(t * 6 + row * 3, t * 6 + row * 3 + 3)),
    );
    const results = make({ inputs: [start, xs], outputs: [h, ops.transpose(ys), doubled] })(
      expected.start,
      byRow,
    );
    expectClose(results[0], expected.h.data);
    expectClose(results[1], expected.ys.data);
    expectClose(
      results[2],
      expected.start.data.map((x) => 2 * x),
    );
    expectError('shape', () => ops.vmap(ops.add)(start, input([3])), /batches of 2 and of 3/);
  });
});
