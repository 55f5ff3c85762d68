// Decides what `dispose` frees: what a network made itself, unless another module holds it too.
import { bridgeOf, handleOf } from '../bridge.js';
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
  for (const object of objects) if (object === root || !kept.has(object)) handleOf(object)?.release();
}
