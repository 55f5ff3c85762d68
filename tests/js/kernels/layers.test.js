// Whole layers that run as one step, against the reference kernels.
const { nn, ops } = require('reflexarc');

const { onnxFile } = require('../support/onnx-writer.js');
const {
  combinations,
  expectClose,
  numbers,
  randomTensor,
  seeded,
  useSession,
} = require('../core/support.js');

describe.each([
  ['default', false],
  ['plain', true],
])('the %s build', (_, deterministic) => {
  const fixture = useSession({ deterministic });

  /** `make` gives a callable for some options. */
  function expectFused(step, make, args, mode = 'fast-run') {
    const [fast, reference] = [make({ profile: true, mode }), make({ mode: 'fast-compile' })];
    const flat = (results) => Object.values(results).flatMap(numbers);
    expectClose({ data: flat(fast(...args)) }, flat(reference(...args)), 3e-5);
    expect(fast.profile.steps.map(({ name }) => name.split(' in ')[0])).toContain(step);
    for (const callable of [fast, reference]) callable.dispose();
  }

  const maker = (inputs, outputs) => (options) =>
    fixture.session.makeCallable({ inputs, outputs, ...options });

  /** The rows of a batch, each from a call of its own. */
  const oneByOne = (f, { shape: [rows, ...shape], data }) =>
    Array.from({ length: rows }, (_, row) => {
      const size = data.length / rows;
      return [...f({ shape: [1, ...shape], data: data.subarray(row * size, (row + 1) * size) }).data];
    }).flat();

  describe('3x3 convolutions', () => {
    const random = seeded(1);
    const weights = (...shape) => fixture.session.variable(randomTensor(random, shape, 0.1));
    const images = (...shape) => fixture.session.placeholder({ shape });

    test.each([
      [9, 9, 32, 32, 1],
      [8, 8, 32, 32, 1],
      [7, 11, 33, 35, 1],
      [14, 9, 30, 41, 0],
      [4, 10, 47, 26, [2, 1]],
      [31, 30, 17, 18, 1],
    ])('%dx%d, from %d channels to %d', (height, width, from, to, padding) => {
      const x = images(2, from, height, width);
      const convolved = () => ops.conv2d(x, weights(to, from, 3, 3), weights(to), { padding });
      const outputs = [ops.relu(ops.add(convolved(), ops.tanh(convolved())))];
      expectFused(
        'winograd',
        maker([x], outputs),
        [randomTensor(random, x.shape)],
        height === 7 ? 'debug' : 'fast-run',
      );
    });

    test('an image has the same bits in every batch', () => {
      const x = images(null, 32, 9, 9);
      const f = fixture.session.makeCallable({
        inputs: x,
        outputs: ops.conv2d(x, weights(32, 32, 3, 3), null, { padding: 1 }),
      });
      const batch = randomTensor(random, [7, 32, 9, 9]);
      expect([...f(batch).data]).toEqual(oneByOne(f, batch));
    });

    test('infinities and NaN reach only the outputs that see them, and new weights count', () => {
      const x = images(1, 32, 8, 8);
      const weight = weights(32, 32, 3, 3);
      const image = randomTensor(random, x.shape);
      Object.assign(image.data, { 0: Infinity, 100: NaN, 255: -Infinity });
      const make = maker([x], [ops.conv2d(x, weight, null, { padding: 1 })]);
      expectFused('winograd', make, [image]);
      const f = make();
      f(image);
      weight.set(new Float32Array(32 * 32 * 9).fill(1, 4, 5));
      expect(f({ ...image, data: image.data.fill(2) })[0].data[9]).toBeCloseTo(2, 5);
    });
  });

  describe('recurrent layers', () => {
    test.each(combinations(['LSTM', 'GRU'], [1, 5, 32], [1, 3, 35]))(
      '%s of %d over %d sequences',
      async (kind, size, batch) => {
        const random = seeded(size + batch);
        const gates = (kind === 'LSTM' ? 4 : 3) * size;
        const weights = {
          w: randomTensor(random, [2, gates, 2]),
          r: randomTensor(random, [2, gates, size], 0.3),
          b: randomTensor(random, [2, 2 * gates]),
        };
        const outputs = kind === 'LSTM' ? { y: null, h: null, c: null } : { y: null, h: null };
        const attributes = { direction: 'bidirectional', ...(kind === 'GRU' && { linear_before_reset: 1 }) };
        const nodes = [[`${Object.keys(outputs).join()} = ${kind}(x, w, r, b)`, attributes]];
        const network = await fixture.session.load(
          onnxFile({ inputs: { x: ['float32', 6, 'batch', 2] }, outputs, weights, nodes }),
        );
        const make = (options) => fixture.session.makeCallable(network, options);
        expectFused(
          'recurrence',
          make,
          [{ x: randomTensor(random, [6, batch, 2]) }],
          batch === 3 ? 'debug' : 'fast-run',
        );
      },
    );
  });

  describe('attention', () => {
    test.each(combinations([1, 5, 70], [1, 4, 9, 67], [3, 16]))(
      '%d queries of %d keys, in heads of %d',
      (queries, keys, size) => {
        const random = seeded(queries + keys);
        const shapes = [
          [2, queries, 3, size],
          [2, keys, 3, size],
          [2, 3, keys, size + 2],
          [2, 1, queries, keys],
        ];
        const inputs = shapes.map((shape) => fixture.session.placeholder({ shape }));
        const [query, key, value, mask] = inputs;
        const scores = ops.matmul(ops.transpose(query, 1, 2), ops.permute(key, [0, 2, 3, 1]));
        const weighed = keys % 2 ? ops.add(ops.div(scores, 1.7), mask) : scores;
        const outputs = [ops.matmul(ops.softmax(weighed, -1), value), mask];
        const args = shapes.map((shape) => randomTensor(random, shape));
        args[3].data[1] = -Infinity;
        expectFused('attention', maker(inputs, outputs), args, queries === 5 ? 'debug' : 'fast-run');
      },
    );

    test('a sequence has the same bits in every batch', () => {
      const layer = new nn.MultiheadAttention(fixture.session, { embedDim: 12, numHeads: 2, causal: true });
      const x = fixture.session.placeholder({ shape: [null, 9, 12] });
      const f = fixture.session.makeCallable({ inputs: x, outputs: layer.forward(x), profile: true });
      const batch = randomTensor(seeded(1), [5, 9, 12]);
      expect([...f(batch).data]).toEqual(oneByOne(f, batch));
      expect(f.profile.steps.some(({ name }) => name.startsWith('attention'))).toBe(true);
    });
  });
});
