import { bridgeOf } from '../bridge.js';
import { ReflexarcError } from '../errors.js';
import { walkAfresh } from '../restore.js';
import { bridgeAmong, type Value } from '../value.js';
import type { Variable } from '../variable.js';

function follow(target: object, source: object, tau?: unknown): [Variable, Value][] {
  const bridge = bridgeAmong([target, source]) ?? bridgeOf(target);
  const [own, other] = [target, source].map((root) => walkAfresh(bridge, root).nodes);
  return bridge.call('softUpdate', own, other, tau) as [Variable, Value][];
}

/** Pairs for `updates` that move each variable of `target` the fraction `tau` of the way to its twin in `source`. */
export function softUpdate(
  target: object,
  source: object,
  tau: number | Value | Variable,
): [Variable, Value][] {
  if ((tau as unknown) === undefined) throw new ReflexarcError('structure', 'softUpdate: tau is missing');
  return follow(target, source, tau);
}

/** Pairs for `updates` that copy each variable of `source` to its twin in `target`. */
export function hardUpdate(target: object, source: object): [Variable, Value][] {
  return follow(target, source);
}
