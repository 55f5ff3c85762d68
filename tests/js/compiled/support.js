const { createSession } = require('reflexarc');
const { loadSync } = require('reflexarc/run');

const SEED = 7;
const open = () => createSession({ seed: SEED, deterministic: true });

/** Repeatable numbers in [-1, 1). */
function noise(count, seed = 1) {
  let state = seed * 2654435761;
  return Float32Array.from(
    { length: count },
    () => (state = (Math.imul(state, 1664525) + 1013904223) | 0) / 2 ** 31,
  );
}

/** The result of an action, or the code of its error. */
function outcomeOf(action) {
  try {
    return action();
  } catch (error) {
    if (error.name !== 'ReflexarcError') throw error;
    return `throws ${error.code}`;
  }
}

/** Compiles a callable. `both(action)` does the same to it and to its compiled form, and expects the same bits. */
async function twins(session, callable, options) {
  const bytes = await session.compile(callable, options);
  const model = loadSync(bytes, { seed: SEED });
  const both = (action) => {
    const wanted = outcomeOf(() => action(callable));
    expect(outcomeOf(() => action(model))).toEqual(wanted);
    return wanted;
  };
  return { bytes, model, both };
}

module.exports = { noise, open, outcomeOf, twins };
