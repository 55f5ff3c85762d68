// Products and convolutions of quantised operands, against their definitions in plain JavaScript.
const { onnxFile } = require('../support/onnx-writer.js');
const { combinations, numbers, seeded, useSession } = require('../core/support.js');

const countOf = (shape) => shape.reduce((a, b) => a * b, 1);
const KINDS = ['int8', 'uint8'];

function levels(random, dtype, ...shape) {
  const data = Array.from({ length: countOf(shape) }, () => random.below(256) - (dtype === 'int8' ? 128 : 0));
  return { dtype, shape, data };
}

const reals = (random, ...shape) => ({
  shape,
  data: Array.from({ length: countOf(shape) }, () => Math.fround(0.01 + random.real() / 50)),
});
const pick = ({ data }, index) => data[index % data.length];

function exactProduct(x, w, xZero, wZero) {
  const [depth, columns] = w.shape;
  return Array.from({ length: (x.data.length / depth) * columns }, (_, at) => {
    const [row, column] = [Math.floor(at / columns), at % columns];
    let sum = 0;
    for (let k = 0; k < depth; k++)
      sum += (x.data[row * depth + k] - xZero.data[0]) * (w.data[k * columns + column] - pick(wZero, column));
    return sum;
  });
}

/** Of one line, with a padding of 1. */
function exactConvolution(x, w, xZero, wZero, groups) {
  const [[filters, depth, taps], length] = [w.shape, x.shape[2]];
  const positions = length + 3 - taps;
  return Array.from({ length: filters * positions }, (_, at) => {
    const filter = Math.floor(at / positions);
    let sum = 0;
    for (let k = 0; k < depth * taps; k++) {
      const channel = Math.floor((filter * groups) / filters) * depth + Math.floor(k / taps);
      const place = (at % positions) + (k % taps) - 1;
      if (place < 0 || place >= length) continue;
      sum +=
        (x.data[channel * length + place] - xZero.data[0]) *
        (w.data[filter * depth * taps + k] - pick(wZero, filter));
    }
    return sum;
  });
}

describe.each([
  ['default', false],
  ['plain', true],
])('the %s build', (_, deterministic) => {
  const fixture = useSession({ deterministic });

  async function run(x, weights, nodes, options) {
    const network = await fixture.session.load(
      onnxFile({ inputs: { x: [x.dtype ?? 'float32', ...x.shape] }, weights, nodes }),
    );
    const f = fixture.session.makeCallable(network, { profile: true, ...options });
    const y = numbers(f({ x: { shape: x.shape, data: x.data } }).y);
    return { y, steps: f.profile.steps.map(({ name }) => name.split(' in ')[0]) };
  }

  const expectClose = (got, wanted) =>
    expect(
      got.map((y, at) => (Math.abs(y - wanted[at]) <= 1e-6 * (1 + Math.abs(y)) ? wanted[at] : y)),
    ).toEqual(wanted);

  test('sums are exact, around the edges of tiles', async () => {
    const random = seeded(1);
    for (const [rows, depth, columns] of combinations(
      [1, 2, 4, 5, 7],
      [1, 2, 7, 8, 9, 33],
      [1, 7, 8, 9, 24],
    )) {
      const [left, right] = [random.pick(KINDS), random.pick(KINDS)];
      const x = levels(random, left, rows, depth);
      const weights = {
        w: levels(random, right, depth, columns),
        a: levels(random, left),
        b: levels(random, right, random.pick([1, columns])),
      };
      const { y, steps } = await run(x, weights, ['y = MatMulInteger(x, w, a, b)']);
      expect([y, steps]).toEqual([exactProduct(x, weights.w, weights.a, weights.b), ['integer product']]);
    }
  });

  test('sums past 2^24 are exact, at the ends of the range', async () => {
    const full = (level, ...shape) => ({ dtype: 'uint8', shape, data: Array(countOf(shape)).fill(level) });
    const { y } = await run(full(0, 1, 4097), { w: full(255, 4097, 1), a: full(255) }, [
      'y = MatMulInteger(x, w, a)',
    ]);
    expect(y).toEqual([-4097 * 255 * 255]);
  });

  test('convolutions pad with the zero point, in groups too', async () => {
    const random = seeded(2);
    for (const [groups, depth, columns, taps] of combinations([1, 3], [1, 3, 8], [1, 9], [1, 3])) {
      const [left, right] = [random.pick(KINDS), random.pick(KINDS)];
      const x = levels(random, left, 1, groups * depth, 7);
      const filters = groups * columns;
      const weights = {
        w: levels(random, right, filters, depth, taps),
        a: levels(random, left),
        b: levels(random, right, random.pick([1, filters])),
      };
      const nodes = [['y = ConvInteger(x, w, a, b)', { group: groups, pads: [1, 1] }]];
      const { y } = await run(x, weights, nodes, { mode: random.pick(['fast-run', 'debug']) });
      expect(y).toEqual(exactConvolution(x, weights.w, weights.a, weights.b, groups));
    }
  });

  test.each([1, 6])('a product of %d dequantised rows is one step on their bytes', async (rows) => {
    const random = seeded(rows);
    const x = levels(random, 'uint8', rows, 21);
    const weights = {
      ...{ w: levels(random, 'int8', 21, 10), a: levels(random, 'uint8'), b: levels(random, 'int8', 10) },
      ...{ s: reals(random), t: reals(random, 10), bias: reals(random, 10) },
    };
    const nodes = [
      'u = DequantizeLinear(x, s, a)',
      'v = DequantizeLinear(w, t, b)',
      'z = Gemm(u, v, bias)',
      'y = Relu(z)',
    ];
    const wanted = exactProduct(x, weights.w, weights.a, weights.b).map((sum, at) =>
      Math.max(sum * weights.s.data[0] * pick(weights.t, at) + pick(weights.bias, at), 0),
    );
    const { y, steps } = await run(x, weights, nodes);
    expect(steps).toEqual(['integer product']);
    expectClose(y, wanted);
    expectClose((await run(x, weights, nodes, { mode: 'debug' })).y, wanted);
  });

  test('scales along the depth are not taken for those of the columns', async () => {
    const x = { dtype: 'int8', shape: [1, 2], data: [1, 10] };
    const weights = {
      w: { dtype: 'int8', shape: [2, 2], data: [1, 2, 3, 4] },
      s: { shape: [], data: [1] },
      t: { data: [1, 2] },
    };
    const nodes = [
      'u = DequantizeLinear(x, s)',
      ['v = DequantizeLinear(w, t)', { axis: 0 }],
      'y = MatMul(u, v)',
    ];
    expect((await run(x, weights, nodes)).y).toEqual([61, 82]);
  });

  test('a dynamically quantised layer scales its sums in the same step, and holds its weights as bytes', async () => {
    const random = seeded(3);
    const x = reals(random, 3, 512);
    const weights = { w: levels(random, 'int8', 512, 512), t: reals(random) };
    const nodes = [
      ...['q, s, a = DynamicQuantizeLinear(x)', 'p = MatMulInteger(q, w, a)', ['f = Cast(p)', { to: 1 }]],
      ...['k = Mul(s, t)', 'y = Mul(f, k)'],
    ];
    const before = fixture.session.memory().usedBytes;
    const { y, steps } = await run(x, weights, nodes);
    expect(fixture.session.memory().usedBytes - before).toBeLessThan(3 * 512 * 512);
    expect(steps.at(-1)).toBe('integer product');
    expectClose(y, (await run(x, weights, nodes, { mode: 'fast-compile' })).y);
  });
});
