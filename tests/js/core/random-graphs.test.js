const { ops } = require('reflexarc');

const { expectClose, numbers, randomTensor, seeded, useSession } = require('./support.js');

const fixture = useSession();
const count = (shape) => shape.reduce((a, b) => a * b, 1);

/** Smooth and bounded operations, so that rounding cannot grow into a different answer. */
function randomGraph(session, random) {
  const size = () => random.pick([1, 2, 3, 4, 5, 8, 9, 17]);
  const noise = (shape, scale) => randomTensor(random, shape, scale);
  const inputs = [];
  const data = [];
  const variables = [];
  const leaf = (shape, scale) => {
    const kind = inputs.length === 0 ? 0 : random.below(4);
    if (kind === 1) return noise(shape, scale);
    if (kind > 1) return variables[variables.push(session.variable(noise(shape, scale))) - 1];
    data.push(noise(shape, scale));
    return inputs[inputs.push(session.placeholder({ shape })) - 1];
  };
  const pool = [leaf(Array.from({ length: 2 + random.below(3) }, size))];
  const axisOf = (x) => random.below(x.shape.length);
  const partner = (x) =>
    random.pick([
      () => random.pick(pool.filter(({ shape }) => String(shape) === String(x.shape))),
      () => leaf(x.shape.slice(random.below(x.shape.length + 1)).map((n) => (random.below(3) ? n : 1))),
      () => random.pick([0, 1, 0.5, -2]),
    ])();
  const image = (x) => ops.reshape(x, [x.shape[0], x.shape[1], count(x.shape.slice(2, -1)), -1]);
  const moves = [
    (x) =>
      ops[random.pick(['tanh', 'sigmoid', 'elu', 'softplus', 'silu', 'gelu', 'neg', 'sin', 'identity'])](x),
    (x) => ops[random.pick(['add', 'sub', 'mul'])](x, partner(x)),
    (x) => ops[random.pick(['add', 'sub', 'mul'])](partner(x), x),
    (x) => ops.div(x, ops.add(ops.sigmoid(partner(x)), 0.5)),
    (x) => ops.matmul(x, leaf([x.shape.at(-1), size()], x.shape.at(-1) ** -0.5)),
    (x) => ops.matmul(leaf([...x.shape.slice(0, -2), size(), x.shape.at(-2)], 0.4), x),
    (x) => ops.tanh(ops.matmul(x, ops.transpose(x))),
    (x, n = size()) => ops.linear(x, leaf([n, x.shape.at(-1)], 0.4), leaf([n])),
    (x) => ops.transpose(x, axisOf(x), axisOf(x)),
    (x) => ops.reshape(x, [...x.shape].reverse()),
    (x, axis = axisOf(x)) =>
      ops.slice(x, axis, random.below(x.shape[axis]), undefined, random.pick([1, 1, 2, -1])),
    (x) => ops.cat([x, ops.neg(x)], axisOf(x)),
    (x) => ops.pad(x, [random.below(3), random.below(2)]),
    (x, axis = axisOf(x)) => ops.indexSelect(x, axis, [x.shape[axis] - 1, 0, 0]),
    (x) => ops[random.pick(['mean', 'logsumexp'])](x, axisOf(x), true),
    (x) => ops.expand(ops.mean(x, axisOf(x), true), x.shape),
    (x) => ops[random.pick(['softmax', 'logSoftmax'])](x, axisOf(x)),
    (x) => ops.layerNorm(x, x.shape.at(-1), leaf(x.shape.slice(-1)), null, 0.1),
    (x, n = size()) =>
      ops.conv2d(image(x), leaf([n, x.shape[1], 3, 2], 0.3), leaf([n]), {
        padding: 1,
        stride: 1 + random.below(2),
      }),
    (x) => ops.conv2d(image(x), leaf([x.shape[1], 1, 3, 3], 0.3), null, { padding: 1, groups: x.shape[1] }),
    (x) => ops.convTranspose2d(image(x), leaf([x.shape[1], 2, 2, 1], 0.3), null, { stride: [2, 1] }),
    (x) => ops.avgPool2d(image(x), 2, { padding: 1 }),
    (x, other = partner(x)) =>
      ops.cond(
        ops.gt(ops.sum(inputs[0]), 0),
        () => ops.mul(x, other),
        () => ops.tanh(x),
      ),
  ];
  while (pool.length < 12) {
    const next = random.pick(moves)(random.below(4) ? pool.at(-1) : random.pick(pool));
    if (count(next.shape) < 4000) pool.push(next);
  }
  const outputs = [pool.at(-1), random.pick(pool)];
  const gradients = ops.gradients(ops.mean(ops.sin(outputs[0])), [inputs[0], ...variables.slice(0, 2)], {
    unconnected: 'zero',
  });
  return { inputs, data, outputs: random.below(2) ? outputs : [...outputs, ...gradients] };
}

test('random graphs give the same results in fast-run as on the reference kernels', () => {
  for (let seed = 0; seed < Number(process.env.RANDOM_GRAPHS ?? 200); seed++) {
    const { data, ...graph } = randomGraph(fixture.session, seeded(seed));
    const [fast, reference] = ['fast-run', 'fast-compile'].map((mode) => {
      const f = fixture.session.makeCallable({
        ...graph,
        mode,
        onUnusedInput: 'ignore',
        name: `seed ${seed}`,
      });
      const results = f(...data);
      f.dispose();
      return results;
    });
    expect([seed, fast.map(({ shape }) => shape)]).toEqual([seed, reference.map(({ shape }) => shape)]);
    fast.forEach((result, i) =>
      expectClose({ data: [seed, ...numbers(result)] }, [seed, ...numbers(reference[i])], 2e-4),
    );
  }
}, 600_000);
