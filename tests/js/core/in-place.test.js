const { ops, spec } = require('reflexarc');
const { loadSync } = require('reflexarc/run');

const { expectError, numbers, seeded, useSession } = require('./support.js');

const fixture = useSession();
const input = (shape, dtype) => fixture.session.placeholder({ shape, dtype });

test('writing rows of a variable, and reading others back, needs no second copy', () => {
  const { session } = fixture;
  const buffer = session.variable(0, { shape: [1_000_000, 2] });
  const before = session.memory().usedBytes;
  const remember = session.trace(
    (at, row) => {
      const old = ops.gatherNd(buffer, at);
      buffer.scatterNdUpdate(at, row);
      buffer.scatterNdAdd([[0]], row);
      return [ops.gatherNd(buffer, at), old];
    },
    { inputSpec: [spec.tensor([1, 1], 'int32'), spec.tensor([1, 2])] },
  );
  expect(remember([7], [1, 2]).map(numbers)).toEqual([
    [1, 2],
    [0, 0],
  ]);
  expect(remember([7], [3, 4]).map(numbers)).toEqual([
    [3, 4],
    [1, 2],
  ]);
  expect(session.memory().usedBytes - before).toBeLessThan(100_000);
  expect([...buffer.get().data.subarray(0, 2)]).toEqual([4, 6]);
});

test('a call that fails after a write, or whose results are refused, changes nothing', () => {
  const v = fixture.session.variable([1, 2, 3]);
  const [at, from] = [input([2, 1], 'int32'), input([1, 1], 'int32')];
  const f = fixture.session.makeCallable({
    inputs: [at, from],
    outputs: ops.gatherNd(v.scatterNdAdd(at, [10, 20]), from),
  });
  expectError('index', () => f([0, 0], [3]), /index 3/);
  expectError('index', () => f([0, 5], [0]), /index 5/);
  expectError('shape', () => f.into(new Float32Array(2), [0, 1], [0]));
  f.prepare([0, 1], [0]);
  expect(numbers(v.get())).toEqual([1, 2, 3]);
  expect(numbers(f([1, 1], [1]))).toEqual([32]);
  expect(numbers(v.get())).toEqual([1, 32, 3]);
});

test('a write inside a branch needs no second copy, and neither does a read after it', () => {
  const { session } = fixture;
  const [keys, values] = [0, 1].map(() => session.variable(0, { shape: [1_000_000, 2] }));
  const before = session.memory().usedBytes;
  const remember = session.trace(
    (keeps, at, row) => {
      const first = ops.select(keys, 0, 7);
      const write = () => {
        keys.scatterNdUpdate(ops.reshape(at, [1, 1]), row);
        ops.cond(
          ops.gt(at, 7),
          () => (values.scatterNdAdd([[3]], row), []),
          () => [],
        );
        return ops.add(ops.select(keys, 0, 7), first);
      };
      return [ops.cond(keeps, write, () => first), ops.cond(keeps, write, () => first)];
    },
    { inputSpec: [spec.tensor([], 'bool'), spec.tensor([], 'int32'), spec.tensor([1, 2])] },
  );
  expect(remember(false, 7, [9, 9]).map(numbers)).toEqual([
    [0, 0],
    [0, 0],
  ]);
  expectError('index', () => remember(true, 1_000_000, [9, 9]));
  expect(remember(true, 8, [3, 4]).map(numbers)).toEqual([
    [0, 0],
    [0, 0],
  ]);
  expect(remember(true, 7, [1, 2]).map(numbers)).toEqual([
    [1, 2],
    [1, 2],
  ]);

  const keeps = input([], 'bool');
  const written = ops.cond(
    keeps,
    () => values.scatterNdAdd([[3]], [[1, 1]]),
    () => values.read(),
  );
  const add = session.makeCallable({ inputs: keeps, outputs: ops.select(written, 0, 3) });
  expect([add(true), add(false)].map(numbers)).toEqual([
    [7, 9],
    [7, 9],
  ]);
  expect(session.memory().usedBytes - before).toBeLessThan(200_000);
});

test('a compiled model writes in a branch, and undoes that when the call fails', async () => {
  const v = fixture.session.variable([1, 2, 3]);
  const [at, from] = [input([1, 1], 'int32'), input([1, 1], 'int32')];
  const written = ops.cond(
    ops.gt(at, 0),
    () => v.scatterNdAdd(at, [10]),
    () => v.read(),
  );
  const f = loadSync(
    await fixture.session.compile(
      fixture.session.makeCallable({ inputs: [at, from], outputs: ops.gatherNd(written, from) }),
    ),
  );
  expectError('index', () => f([1], [3]));
  expect([f([1], [1]), f([0], [1]), f([1], [1]), f([0], [0])].map(numbers)).toEqual([[12], [12], [22], [1]]);
});

test('two variables may each be read, as they were, beside the new value of the other', () => {
  const [a, b] = [
    [1, 2, 3],
    [4, 5, 6],
  ].map((array) => fixture.session.variable(array));
  const f = fixture.session.trace(() => {
    const [oldA, oldB] = [a.read(), b.read()];
    return [ops.matmul(oldA, b.scatterNdAdd([[1]], [20])), ops.matmul(oldB, a.scatterNdAdd([[0]], [10]))];
  });
  expect(f()).toEqual([72, 72]);
});

describe('random programs of reads, writes and branches act as they do on arrays', () => {
  /** What a program does, on symbolic values and on plain arrays. */
  const ON_VARIABLES = {
    put: (v, at, x) => v.scatterNdUpdate([[at]], x),
    add: (v, at, x) => v.scatterNdAdd([[at]], x),
    item: (v, at) => ops.narrow(v, 0, at, 1),
    read: (v) => v.read(),
    sum: (v, x) => ops.add(v, x),
    choose: ops.cond,
  };
  const ON_ARRAYS = {
    put: (v, at, [x]) => (v[at] = x),
    add: (v, at, [x]) => (v[at] += x),
    item: (v, at) => [v[at]],
    read: (v) => [...v],
    sum: (v, x) => v.map((item, i) => item + x[i % x.length]),
    choose: (flag, whenTrue, whenFalse) => (flag ? whenTrue() : whenFalse()),
  };

  const programOf = (random, length, depth) =>
    Array.from({ length }, () => {
      const step = [depth > 0 ? 8 : 6, 2, 4, 2, 4, 8].map((count) => random.below(count));
      return step[0] < 6
        ? step
        : [...step, ...[0, 1].map(() => programOf(random, random.below(4), depth - 1))];
    });

  function run(on, program, variables, flags, earlier = []) {
    const reads = [...earlier];
    for (const [kind, which, at, other, from, pick, ...branches] of program) {
      const [v, source] = [variables[which], on.item(variables[other], from)];
      const branch = (steps) => () => {
        const last = run(on, steps, variables, flags, reads).at(-1) ?? source;
        return pick % 2 ? on.sum(last.shape?.[0] === 4 || last.length === 4 ? last : v, source) : on.read(v);
      };
      if (kind === 0) on.put(v, at, source);
      if (kind === 1) on.add(v, at, source);
      if (kind === 2) reads.push(on.read(v));
      if (kind === 3) reads.push(source);
      if (kind === 4 || kind === 5) reads.push(on.sum(v, reads[pick % reads.length] ?? source));
      if (kind >= 6) reads.push(on.choose(flags[from], ...branches.map(branch)));
    }
    return reads;
  }

  test.each(['fast-run', 'fast-compile'])('in %s', (mode) => {
    for (let seed = 0; seed < 100; seed++) {
      const random = seeded(seed);
      const arrays = [
        [1, 2, 3, 4],
        [5, 6, 7, 8],
      ];
      const variables = arrays.map((array) => fixture.session.variable(array));
      const program = programOf(random, 7, 2);
      // Reads that are left out free the writes after them.
      const given = program.map(() => random.below(3) === 0);
      const isReversed = random.below(2) === 1;
      const chosen = (reads) => (isReversed ? reads.toReversed() : reads).filter((_, i) => given[i]);
      const f = fixture.session.trace(
        (flags, at) => [
          chosen(run(ON_VARIABLES, program, variables, ops.unbind(flags, 0))),
          ops.indexSelect(ops.add(...variables), 0, at),
        ],
        { inputSpec: [spec.tensor([4], 'bool'), spec.tensor([1], 'int32')], mode, onUnusedInput: 'ignore' },
      );
      for (let call = 0; call < 3; call++) {
        const flags = Array.from({ length: 4 }, () => random.below(2) === 1);
        expectError('index', () => f(flags, [4]));
        const reads = chosen(run(ON_ARRAYS, program, arrays, flags));
        expect([seed, f(flags, [0])[0].map(numbers), variables.map((v) => numbers(v.get()))]).toEqual([
          seed,
          reads,
          arrays,
        ]);
      }
    }
  });
});
