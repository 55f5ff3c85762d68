// The SIMD kernels of both builds against the reference kernels, at sizes around the edges of tiles and blocks.
const { ops } = require('reflexarc');

const { combinations, numbers, randomTensor, seeded, useSession } = require('../core/support.js');

const range = (count) => Array.from({ length: count }, (_, i) => i + 1);
const around = (...edges) => edges.flatMap((edge) => [edge - 1, edge, edge + 1]);

describe.each([
  ['default', false],
  ['plain', true],
])('the %s build', (_, deterministic) => {
  const fixture = useSession({ deterministic });

  /** `build` gets makers of inputs and of weights, then the sizes of one case. */
  function sweep(cases, build) {
    const { session } = fixture;
    const random = seeded(cases.length);
    const wrong = cases.filter((sizes) => {
      const inputs = [];
      const input = (...shape) => inputs[inputs.push(session.placeholder({ shape })) - 1];
      const weights = (...shape) => session.variable(randomTensor(random, shape));
      const outputs = [build({ input, weights }, ...sizes)].flat();
      const data = inputs.map(({ shape }) => randomTensor(random, shape));
      const [fast, reference] = ['fast-run', 'fast-compile'].map((mode) => {
        const f = session.makeCallable({ inputs, outputs, mode });
        const results = f(...data).flatMap(numbers);
        f.dispose();
        return results;
      });
      const agrees = (x, i) => Math.abs(x - reference[i]) <= 5e-5 * (1 + Math.abs(reference[i]));
      return fast.length === 0 || fast.length !== reference.length || !fast.every(agrees);
    });
    expect(wrong).toEqual([]);
  }

  test('products on packed weights', () =>
    sweep(
      combinations(range(9), [1, 2, 3, 4, 5, 17], [...range(5), ...around(8, 16, 32), 57, 72]),
      ({ input, weights }, rows, depth, columns) =>
        ops.linear(input(rows, depth), weights(columns, depth), weights(columns)),
    ));

  test('products with a residual and an activation', () =>
    sweep(
      combinations([1, 2, 3, 4, 7], [1, 3, 4, 7, 8, 19, 41], ['relu', 'tanh', 'elu', 'identity']),
      ({ input, weights }, rows, columns, activation) =>
        ops[activation](ops.add(ops.matmul(input(rows, 6), weights(6, columns)), input(rows, columns))),
    ));

  test('products larger than a block', () =>
    sweep(
      combinations([1, ...around(64), 258], [130, 513], [3, 35]),
      ({ input, weights }, rows, depth, columns) =>
        ops.tanh(ops.matmul(input(rows, depth), weights(depth, columns))),
    ));

  test('products of rows that are mostly zeros', () =>
    sweep(
      combinations([8, 10, 33, 67], [64, 66, ...around(128), 263], [64, 71, 100, 117]),
      ({ input, weights }, rows, depth, columns) => {
        const sparse = ops.relu(ops.sub(input(rows, depth), 0.4));
        return ops.relu(
          ops.add(ops.linear(sparse, weights(columns, depth), weights(columns)), input(rows, columns)),
        );
      },
    ));

  test('convolutions of images that are mostly zeros', () =>
    sweep(combinations([22, 45], [1, 2]), ({ input, weights }, channels, groups) => {
      const sparse = ops.relu(ops.sub(input(2, groups * channels, 4, 5), 0.4));
      return ops.tanh(
        ops.conv2d(sparse, weights(groups * 68, channels, 3, 3), undefined, { padding: 1, groups }),
      );
    }));

  describe('skipping zeros', () => {
    const [ROWS, DEPTH, COLUMNS] = [12, 150, 70];
    function product() {
      const { session } = fixture;
      const random = seeded(5);
      const noise = (count, shift) => Float32Array.from({ length: count }, () => random.real() - shift);
      const data = noise(DEPTH * COLUMNS, 0.5);
      const weights = session.variable({ shape: [DEPTH, COLUMNS], data });
      const x = session.placeholder({ shape: [null, DEPTH] });
      const f = session.makeCallable({ inputs: x, outputs: ops.matmul(x, weights) });
      return { f, weights, data, rows: noise(ROWS * DEPTH, 0.8).map((value) => Math.max(value, 0)) };
    }

    test('changes no bit of a row', () => {
      const { f, rows } = product();
      rows.fill(0, 0, DEPTH);
      rows[3 * DEPTH + 140] = NaN;
      const alone = range(ROWS).flatMap((row) => [...f(rows.subarray((row - 1) * DEPTH, row * DEPTH)).data]);
      expect([...f(rows).data]).toEqual(alone);
    });

    test.each([NaN, Infinity, -Infinity])('keeps the NaN of zero times a weight of %d', (weight) => {
      const { f, weights, data, rows } = product();
      rows.fill(0, 0, DEPTH);
      expect(f(rows).data[5]).toBe(0);
      weights.set(data.with(9 * COLUMNS + 5, weight));
      expect([...f(rows).data.subarray(4, 7)]).toEqual([0, NaN, 0]);
    });
  });

  test('batched products of two inputs, with and without transposes', () =>
    sweep(combinations([1, 3, 4, 6], [1, 3, 4, 9], [1, 4, 5, 8, 13]), ({ input }, rows, depth, columns) => [
      ops.matmul(input(2, rows, depth), input(2, depth, columns)),
      ops.matmul(input(2, rows, depth), ops.transpose(input(2, columns, depth), 1, 2)),
      ops.matmul(ops.transpose(input(2, depth, rows), 1, 2), input(depth, columns)),
    ]));

  test('convolutions', () =>
    sweep(
      combinations([1, 3, 4], [1, 4, 7, 8, 9], [1, 2, 3], [1, 2], [5, 8]),
      ({ input, weights }, from, to, kernel, stride, width) => {
        const options = { stride, padding: kernel >> 1 };
        const x = input(2, from, 4, width);
        return [
          ops.relu(ops.conv2d(x, weights(to, from, kernel, kernel), weights(to), options)),
          ops.convTranspose2d(x, weights(from, to, kernel, kernel), weights(to), options),
        ];
      },
    ));

  test('transposed convolutions in groups, with dilation and output padding', () =>
    sweep(
      combinations([1, 3], [1, 2], [1, 3], [1, 2]),
      ({ input, weights }, groups, depth, stride, dilation) =>
        ops.convTranspose2d(input(2, groups * depth, 3, 4), weights(groups * depth, 5, 2, 3), null, {
          ...{ groups, stride, dilation },
          ...{ padding: [0, 1], outputPadding: stride - 1 },
        }),
    ));

  test('an infinite weight of a transposed convolution reaches only its own outputs', () => {
    const x = fixture.session.placeholder({ shape: [1, 1, 2] });
    const outputs = ops.convTranspose1d(x, fixture.session.variable([[[Infinity, 1]]]));
    expect(numbers(fixture.session.makeCallable({ inputs: x, outputs })([1, 2]))).toEqual([
      Infinity,
      Infinity,
      2,
    ]);
  });

  test('depthwise, grouped and dilated convolutions, and pooling', () =>
    sweep(combinations([...range(5), ...around(8, 16)], [1, 2]), ({ input, weights }, groups, stride) => {
      const x = input(1, 2 * groups, 6, 7);
      const line = input(2, groups, 11);
      return [
        ops.conv2d(x, weights(3 * groups, 2, 2, 3), weights(3 * groups), { groups, stride }),
        ops.conv1d(line, weights(groups, 1, 3), weights(groups), { groups, stride, dilation: 2, padding: 2 }),
        ops.maxPool2d(x, 3, { stride, padding: 1 }),
        ops.avgPool1d(line, 3, { stride, padding: 1, countIncludePad: false }),
      ];
    }));

  test('softmax, LayerNorm and reductions', () =>
    sweep(
      combinations([1, 2, 5], [...range(9), ...around(16, 64, 1024)]),
      ({ input, weights }, rows, columns) => {
        const x = input(rows, columns);
        const along = (name) => [ops[name](x, 0), ops[name](x, 1)];
        return [
          ...['softmax', 'logSoftmax', 'sum', 'amax', 'amin', 'argmax'].flatMap(along),
          ops.layerNorm(x, columns, weights(columns), weights(columns), 0.01),
        ];
      },
    ));

  test('elementwise chains, with broadcasts and transposes', () =>
    sweep(combinations([1, 3, 4, 5], [...range(9), ...around(16, 2048)]), ({ input }, rows, columns) => {
      const x = input(rows, columns);
      const gated = ops.mul(ops.sigmoid(ops.add(x, input(columns))), input(rows, 1));
      return [ops.maximum(gated, ops.transpose(input(columns, rows))), ops.transpose(x)];
    }));
});
