// LSTM and GRU layers over a sequence, against ONNX's formulas in float64.
const { onnxFile } = require('../support/onnx-writer.js');
const { combinations, expectClose, randomTensor, seeded, useSession } = require('../core/support.js');

const STEPS = 5;
const sigmoid = (x) => 1 / (1 + Math.exp(-x));

/** Each takes the two parts of a unit's gates, in ONNX's order, and gives its next h and c. */
const CELLS = {
  LSTM(fromInput, fromState, h, c) {
    const [input, output, forget, fresh] = fromInput.map((part, gate) => part + fromState[gate]);
    const next = sigmoid(forget) * c + sigmoid(input) * Math.tanh(fresh);
    return [sigmoid(output) * Math.tanh(next), next];
  },
  GRU(fromInput, fromState, h) {
    const [update, reset] = fromInput.map((part, gate) => sigmoid(part + fromState[gate]));
    return [(1 - update) * Math.tanh(fromInput[2] + reset * fromState[2]) + update * h, 0];
  },
};
const gateCount = (kind) => (kind === 'LSTM' ? 4 : 3);

/** Every step's h, as `[time, batch, size]`. A sequence gives zeros past its length. */
function expectedOf(kind, { w, r, b }, x, { lengths, backward }) {
  const [[steps, batch, width], [, rows, size]] = [x.shape, r.shape];
  const y = Array(steps * batch * size).fill(0);
  const gatesOf = (unit, values, weight, biasStart) =>
    Array.from({ length: gateCount(kind) }, (_, gate) => gate * size + unit).map((row) =>
      values.reduce(
        (sum, value, k) => sum + value * weight.data[row * values.length + k],
        b.data[biasStart + row],
      ),
    );
  for (let sequence = 0; sequence < batch; sequence++) {
    let state = Array(size).fill([0, 0]);
    const times = [...Array(lengths?.[sequence] ?? steps).keys()];
    for (const time of backward ? times.reverse() : times) {
      const at = time * batch + sequence;
      const [input, h] = [[...x.data.subarray(at * width, (at + 1) * width)], state.map(([value]) => value)];
      state = state.map((before, unit) =>
        CELLS[kind](gatesOf(unit, input, w, 0), gatesOf(unit, h, r, rows), ...before),
      );
      state.forEach(([value], unit) => (y[at * size + unit] = value));
    }
  }
  return y;
}

describe.each([
  ['default', false],
  ['plain', true],
])('the %s build', (_, deterministic) => {
  const fixture = useSession({ deterministic });

  async function layer(kind, width, size, options = {}) {
    const random = seeded(width + size);
    const rows = gateCount(kind) * size;
    const weights = {
      w: randomTensor(random, [1, rows, width], options.scale),
      r: randomTensor(random, [1, rows, size], size ** -0.5),
      b: randomTensor(random, [1, 2 * rows]),
    };
    const { lengths, backward } = options;
    const attributes = {
      direction: backward ? 'reverse' : 'forward',
      ...(kind === 'GRU' && { linear_before_reset: 1 }),
    };
    const network = await fixture.session.load(
      onnxFile({
        inputs: { x: ['float32', STEPS, 'batch', width], ...(lengths && { lengths: ['int32', 'batch'] }) },
        outputs: { y: null },
        weights,
        nodes: [[`y = ${kind}(x, w, r, b${lengths ? ', lengths' : ''})`, attributes]],
      }),
    );
    const f = fixture.session.makeCallable(network, { mode: options.mode });
    const run = (x) => f({ x, ...(lengths && { lengths }) }).y;
    return {
      run,
      input: (batch) => randomTensor(random, [STEPS, batch, width]),
      check: (x) => expectClose(run(x), expectedOf(kind, weights, x, options), options.tolerance ?? 3e-6),
    };
  }

  // An LSTM takes up to four inputs into its state's product, and cells go 64 units at a time.
  test.each(combinations(['LSTM', 'GRU'], [1, 2, 4, 5], [1, 7, 32, 67]))(
    '%s from %d to %d, at any batch size',
    async (kind, width, size) => {
      const { input, check } = await layer(kind, width, size, { backward: width === 2 });
      for (const batch of [1, 2, size < 32 ? 35 : 5]) check(input(batch));
    },
  );

  test.each(combinations(['LSTM', 'GRU'], [false, true], ['fast-run', 'debug']))(
    '%s with lengths, backward: %p, in %s',
    async (kind, backward, mode) => {
      const { input, check } = await layer(kind, 3, 8, { lengths: [2, STEPS, 1], backward, mode });
      check(input(3));
    },
  );

  test.each(['LSTM', 'GRU'])('%s with gates that are fully open and shut', async (kind) => {
    const { input, check } = await layer(kind, 1, 32, { scale: 300, tolerance: 2e-5 });
    const x = input(2);
    Object.assign(x.data, { 2: Infinity, 5: -Infinity, 6: 3e30 });
    check(x);
  });

  test.each(combinations(['LSTM', 'GRU'], [1, 6]))(
    'in a %s from %d, NaN reaches only the rest of its sequence',
    async (kind, width) => {
      const { input, check } = await layer(kind, width, 7);
      const x = input(3);
      x.data[7 * width] = NaN;
      check(x);
    },
  );

  test.each(combinations(['LSTM', 'GRU'], [1, 6]))(
    'a sequence of a %s from %d has the same bits in every batch',
    async (kind, width) => {
      const { input, run } = await layer(kind, width, 32);
      const x = input(6);
      const firstOf = (data, size) => data.filter((_, at) => at % (6 * size) < size);
      const alone = run({ shape: [STEPS, 1, width], data: firstOf(x.data, width) });
      expect([...alone.data]).toEqual([...firstOf(run(x).data, 32)]);
    },
  );
});
