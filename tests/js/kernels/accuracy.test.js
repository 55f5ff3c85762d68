// The vector functions of both builds against JavaScript's own, which work in float64.
const { ops } = require('reflexarc');

const { seeded, useSession } = require('../core/support.js');

/** A series with no cancellation. Past 5 the function is ±1 to within 2e-12. */
function erf(x) {
  if (!(Math.abs(x) <= 5)) return Math.sign(x);
  let sum = 0;
  for (let n = 0, term = x; n < 120; term *= (2 * x * x) / (2 * ++n + 1)) sum += term;
  return (2 / Math.sqrt(Math.PI)) * Math.exp(-x * x) * sum;
}

const FUNCTIONS = {
  exp: Math.exp,
  expm1: Math.expm1,
  log: Math.log,
  log1p: Math.log1p,
  sin: Math.sin,
  cos: Math.cos,
  tanh: Math.tanh,
  erf,
  sigmoid: (x) => 1 / (1 + Math.exp(-x)),
  elu: (x) => (x > 0 ? x : Math.expm1(x)),
  softplus: (x) => Math.max(x, 0) + Math.log1p(Math.exp(-Math.abs(x))),
};

const random = seeded(1);
const anyFloats = new Float32Array(
  Uint32Array.from({ length: 20_000 }, () => random.real() * 2 ** 32).buffer,
);
const within = (reach) => Array.from({ length: 20_000 }, () => (random.real() * 2 - 1) * reach);
const EDGES = [NaN, Infinity, -Infinity, 0, -0, 1, -1, 88.72, 88.73, -87.33, -104, 3.4e38, -3.4e38];
const QUARTER_TURNS = Array.from({ length: 6000 }, (_, i) => (i * Math.PI) / 2);
const POINTS = Float32Array.from([
  ...anyFloats,
  ...QUARTER_TURNS,
  ...within(1),
  ...within(10),
  ...within(100),
  ...EDGES,
]);
const SMALLEST_NORMAL = 2 ** -126;

describe.each([
  ['default', false],
  ['plain', true],
])('the %s build', (_, deterministic) => {
  const fixture = useSession({ deterministic });

  test.each(Object.keys(FUNCTIONS))('%s keeps NaN, and is within 1e-6 of the true value', (name) => {
    const x = fixture.session.placeholder({ shape: [null] });
    const { data } = fixture.session.makeCallable({ inputs: x, outputs: ops[name](x) })(POINTS);
    const isWrong = (point, i) => {
      const exact = FUNCTIONS[name](point);
      if (!Number.isFinite(Math.fround(exact))) return !Object.is(data[i], Math.fround(exact));
      const allowed = Math.abs(exact) < SMALLEST_NORMAL ? SMALLEST_NORMAL : 1e-6 * Math.abs(exact);
      return !(Math.abs(data[i] - exact) <= allowed);
    };
    expect([...POINTS.filter(isWrong).slice(0, 5)]).toEqual([]);
  });
});
