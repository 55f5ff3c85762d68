const { ops } = require('reflexarc');

const { onnxFile } = require('../support/onnx-writer.js');
const { expectClose, expectError, numbers, randomTensor, seeded, useSession } = require('./support.js');

const fixture = useSession();
const input = (shape) => fixture.session.placeholder({ shape });
const make = (options) => fixture.session.makeCallable(options);

test('random moves of tensors up to rank 8 follow their indices', () => {
  for (let seed = 0; seed < 60; seed++) {
    const random = seeded(seed);
    const shape = Array.from(
      { length: 5 + (seed % 4) },
      () => 1 + random.below(2) + random.below(2) * random.below(2),
    );
    const repeats = shape.map(() => 1 + random.below(2));
    const order = shape
      .map((_, axis) => [random.real(), axis])
      .sort(([a], [b]) => a - b)
      .map(([, axis]) => axis);
    const x = input(shape);
    const outputs = ops.permute(ops.neg(ops.tile(x, repeats)), order);
    const given = randomTensor(random, shape);
    const { data } = make({ inputs: x, outputs, mode: random.pick(['fast-run', 'fast-compile']) })(given);
    for (let sample = 0; sample < 20; sample++) {
      const index = shape.map((size, axis) => random.below(size * repeats[axis]));
      const source = index.reduce((at, i, axis) => at * shape[axis] + (i % shape[axis]), 0);
      const target = order.reduce((at, axis) => at * shape[axis] * repeats[axis] + index[axis], 0);
      expect(data[target]).toBe(-given.data[source]);
    }
  }
});

test.each(['fast-run', 'fast-compile'])('a huge pooling window is a limit in %s', (mode) => {
  const x = input([1, 1, 2, 2]);
  for (const pool of [ops.maxPool2d, ops.avgPool2d]) {
    expectError('limit', () =>
      make({ inputs: x, outputs: pool(x, 65536, { padding: 32768 }), mode })([1, 2, 3, 4]),
    );
  }
  expect(numbers(make({ inputs: x, outputs: ops.maxPool2d(x, 2), mode })([1, 2, 3, 4]))).toEqual([4]);
});

test('so it is in a file', async () => {
  const nodes = [['y = MaxPool(x)', { kernel_shape: [65536, 65536], pads: [32768, 32768, 32768, 32768] }]];
  const network = await fixture.session.load(
    onnxFile({ nodes, inputs: { x: ['float32', 1, 1, 2, 2] }, outputs: { y: null } }),
  );
  expectError('limit', () => fixture.session.makeCallable(network)({ x: [1, 2, 3, 4] }));
});

test('a call that is refused for its size frees what it took', () => {
  const x = input([null, 1]);
  const f = make({ inputs: x, outputs: ops.tanh(ops.mul(x, ops.ones([1024]))) });
  f([1]);
  const { usedBytes } = fixture.session.memory();
  expectError('limit', () => f(new Float32Array(2_000_000)));
  expect(fixture.session.memory().usedBytes).toBeLessThan(usedBytes + 10_000);
  expect(f([0, 0]).shape).toEqual([2, 1024]);
});

test('a standard deviation of zero has a gradient', () => {
  const x = input([3]);
  const standard = ops.div(ops.sub(x, ops.mean(x)), ops.add(ops.std(x), 1e-8));
  const slope = make({ inputs: x, outputs: ops.gradients(ops.select(standard, 0, 0), x) });
  expectClose(slope([1, 1, 1]), [2e8 / 3, -1e8 / 3, -1e8 / 3]);
});
