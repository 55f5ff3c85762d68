const { ops, spec } = require('reflexarc');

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

test('random programs of reads and writes act as they do on arrays', () => {
  for (let seed = 0; seed < 80; seed++) {
    const random = seeded(seed);
    const arrays = [
      [1, 2, 3, 4],
      [5, 6, 7, 8],
    ];
    const variables = arrays.map((array) => fixture.session.variable(array));
    const program = Array.from({ length: 7 }, () => [5, 2, 4, 2, 4].map((count) => random.below(count)));
    const order = random.below(2) ? (list) => list : (list) => list.toReversed();
    const f = fixture.session.trace(() => {
      const reads = [];
      for (const [kind, which, at, other, from] of program) {
        const [v, source] = [variables[which], ops.narrow(variables[other], 0, from, 1)];
        if (kind === 0) v.scatterNdUpdate([[at]], source);
        if (kind === 1) v.scatterNdAdd([[at]], source);
        if (kind === 2) reads.push(v.read());
        if (kind === 3) reads.push(source);
        if (kind === 4) reads.push(ops.add(v, reads.at(-1) ?? 0));
      }
      return order(reads);
    });
    for (let call = 0; call < 2; call++) {
      const reads = [];
      for (const [kind, which, at, other, from] of program) {
        const [array, source, last] = [arrays[which], arrays[other][from], reads.at(-1) ?? [0]];
        if (kind < 2) array[at] = kind * array[at] + source;
        if (kind === 2) reads.push([...array]);
        if (kind === 3) reads.push([source]);
        if (kind === 4) reads.push(array.map((x, i) => x + last[i % last.length]));
      }
      expect([seed, f().map(numbers), variables.map((v) => numbers(v.get()))]).toEqual([
        seed,
        order(reads),
        arrays,
      ]);
    }
  }
});
