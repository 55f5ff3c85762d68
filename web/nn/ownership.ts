// Decides what `dispose` frees: what a network made itself, unless another module holds it too.
import { bridgeOf, type Handle, handleOf } from '../bridge.js';
import { walkFields } from './tracking.js';

interface History {
  born: number;
  holders: Set<History>;
}

const histories = new WeakMap<object, History>();
let clock = 0;

/** Runs `make`, and dates its result from before everything that was made on the way. */
export function dated<T extends object>(make: () => T): T {
  const born = ++clock;
  const made = make();
  const history = histories.get(made) ?? { born, holders: new Set() };
  history.born = Math.min(history.born, born);
  histories.set(made, history);
  return made;
}

export function noteHolder(holder: object, held: unknown): void {
  const history = histories.get(holder);
  if (history) histories.get(held as object)?.holders.add(history);
}

/** The symbolic values of each network's `forward`, which hold its weights until they are released. */
const recorded = new WeakMap<object, Set<WeakRef<Handle>>>();
const forgotten = /* @__PURE__ */ new FinalizationRegistry<readonly [Set<WeakRef<Handle>>, WeakRef<Handle>]>(
  ([values, value]) => values.delete(value),
);

/** Runs a network's `forward` on `operands`. Those, and the values that it makes, go when the network does. */
export function recordFor<T>(network: object, operands: unknown[], forward: () => T): T {
  const handles = operands.flatMap((operand) => handleOf(operand) ?? []);
  const values = recorded.get(network) ?? new Set();
  recorded.set(network, values);
  try {
    return bridgeOf(network).collectingValues(handles, forward);
  } finally {
    for (const handle of handles) {
      const value = new WeakRef(handle);
      values.add(value);
      forgotten.register(handle, [values, value]);
    }
  }
}

function release(object: object): void {
  for (const value of recorded.get(object) ?? []) value.deref()?.release();
  handleOf(object)?.release();
}

export function disposeTree(root: object): void {
  const bridge = bridgeOf(root);
  if (bridge.isClosed || handleOf(root)?.id === 0) return;
  const objects = [...walkFields(bridge, root).objects.keys()];
  const inside = new Set(objects.map((object) => histories.get(object)));
  const since = histories.get(root)?.born ?? Infinity;
  const shared = objects.slice(1).filter((object) => {
    const history = histories.get(object);
    return history && (history.born < since || [...history.holders].some((holder) => !inside.has(holder)));
  });
  const kept = walkFields(bridge, shared).objects;
  for (const object of objects) if (object === root || !kept.has(object)) release(object);
}
