import type { Variable } from '../variable.js';
import type { Module } from './module.js';
import { modules } from './tracking.js';

/** Variables to train: those of a module, or of `namedVariables()`, or a list of any of these. */
export type Trained = Module | Variable | ReadonlyMap<string, Variable> | Iterable<Trained>;

/**
 * An iterable as an array. Anything else stays, for the core to refuse.
 * @internal
 */
export function listed(items: unknown): unknown {
  const isIterable = typeof items === 'object' && items !== null && Symbol.iterator in items;
  return isIterable ? [...(items as Iterable<unknown>)] : items;
}

/** @internal */
export function isVariableSet(value: unknown): boolean {
  // A Map of any realm.
  return modules.has(value as object) || Object.prototype.toString.call(value) === '[object Map]';
}

/** @internal */
export function variablesOf(chosen: unknown, depth = 0): unknown[] | undefined {
  if (chosen === undefined || chosen === null) return undefined;
  const named = modules.has(chosen) ? (chosen as Module).namedVariables() : chosen;
  const items = listed(isVariableSet(named) ? (named as Map<string, Variable>).values() : named);
  if (!Array.isArray(items) || depth > 8) return [items];
  return items.flatMap((item) => variablesOf(item, depth + 1));
}
