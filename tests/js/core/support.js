const { createSession, ReflexarcError } = require('reflexarc');

/** Gives each test a new session, as `fixture.session`. */
function useSession(options = { seed: 1 }) {
  const fixture = {};
  beforeEach(async () => {
    fixture.session = await createSession(options);
  });
  afterEach(() => fixture.session.close());
  return fixture;
}

function expectError(code, action, message = /./) {
  let thrown;
  try {
    action();
  } catch (error) {
    thrown = error;
  }
  expect(thrown).toBeInstanceOf(ReflexarcError);
  expect(`${thrown.code}: ${thrown.message}`).toMatch(new RegExp(`^${code}: `));
  expect(thrown.message).toMatch(message);
}

/** A result's elements as plain numbers. */
const numbers = (result) => Array.from(typeof result === 'object' ? result.data : [result], Number);

function expectClose(actual, expected, tolerance = 1e-5) {
  const got = numbers(actual);
  const agrees = (want, i) =>
    Number.isFinite(want)
      ? Math.abs(got[i] - want) <= tolerance * (1 + Math.abs(want))
      : Object.is(got[i], want);
  expect(got).toEqual(expected.map((want, i) => (agrees(want, i) ? got[i] : want)));
}

/** A small seeded generator, for property tests. */
function seeded(seed) {
  let state = seed * 2654435761 + 1;
  const real = () => (state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32;
  const below = (count) => Math.floor(real() * count);
  return { real, below, pick: (items) => items[below(items.length)] };
}

/** Uniform between `-scale` and `scale`. */
function randomTensor(random, shape, scale = 1) {
  const count = shape.reduce((product, size) => product * size, 1);
  return { shape, data: Float32Array.from({ length: count }, () => (2 * random.real() - 1) * scale) };
}

/** Every way to take one item of each list. */
const combinations = (first, ...rest) =>
  first.flatMap((item) => (rest.length ? combinations(...rest) : [[]]).map((tail) => [item, ...tail]));

module.exports = { combinations, expectClose, expectError, numbers, randomTensor, seeded, useSession };
