import { isPlainObject, isShapedData } from './arrays.js';
import { MAX_NESTING } from './bridge.js';
import { ReflexarcError } from './errors.js';
import type { Spec } from './spec.js';
import type { TensorLike, Untyped } from './tensor.js';

/** A leaf, or an array or plain object of nests. */
export type Nest<Leaf> = Leaf | readonly Nest<Leaf>[] | { readonly [key: string]: Nest<Leaf> };

type Container<N> = N extends Spec | Exclude<TensorLike, readonly unknown[]>
  ? never
  : N extends readonly unknown[] | Record<string, unknown>
    ? N
    : never;

/** Looks 16 levels deep, because `Nest` itself has no bottom. */
export type LeafOf<N, Above extends 0[] = []> = Above['length'] extends 16
  ? never
  : 0 extends 1 & N
    ? Untyped
    : N extends Container<N>
      ? LeafOf<N extends readonly (infer Item)[] ? Item : N[keyof N], [0, ...Above]>
      : N;

/** The same structure with other leaves. */
export type WithLeaves<N, Leaf> = 0 extends 1 & N
  ? Untyped
  : N extends Container<N>
    ? { -readonly [Key in keyof N]: WithLeaves<N[Key], Leaf> }
    : Leaf;

/** A spec, whose shape is null where any rank fits, or a tensor. `hasShapeEntry` is the core's side of this. */
function isLeafObject(value: Record<string, unknown>): boolean {
  const { shape, dtype } = value;
  return isShapedData(value) || (typeof dtype === 'string' && (shape === null || Array.isArray(shape)));
}

/** Undefined for a leaf. */
function keysOf(value: unknown): string[] | undefined {
  if (Array.isArray(value)) return Array.from(value.keys(), String);
  if (!isPlainObject(value) || isLeafObject(value)) return undefined;
  return Object.keys(value).sort();
}

function describe(value: unknown): string {
  const keys = keysOf(value);
  if (!keys) return 'a leaf';
  return Array.isArray(value) ? `an array of ${String(keys.length)}` : `{ ${keys.join(', ')} }`;
}

type Visit = (leaves: unknown[], path: string) => unknown;

/**
 * Walks the first nest and the others beside it. With `loosely`, whatever the others have where the first
 * has a leaf counts as one.
 * @internal
 */
export function walk(nests: unknown[], visit: Visit, loosely = false, path: string[] = []): unknown {
  const [first, ...others] = nests;
  const keys = keysOf(first);
  for (const other of keys || !loosely ? others : []) {
    if (describe(other) === describe(first)) continue;
    const place = path.join('.') || 'the nests differ';
    throw new ReflexarcError('structure', `${place}: expected ${describe(first)}, got ${describe(other)}`);
  }
  if (!keys) return visit(nests, path.join('.'));
  if (path.length >= MAX_NESTING) {
    throw new ReflexarcError('limit', `nesting is past the limit of ${String(MAX_NESTING)}, or has a cycle`);
  }
  const child = (key: string) => nests.map((nest) => (nest as Record<string, unknown>)[key]);
  const children = new Map(keys.map((key) => [key, walk(child(key), visit, loosely, [...path, key])]));
  if (Array.isArray(first)) return [...children.values()];
  return Object.fromEntries(Object.keys(first as object).map((key) => [key, children.get(key)]));
}

/** Depth first, with object keys sorted. */
function flatten<const N>(structure: N): LeafOf<N>[] {
  const leaves: unknown[] = [];
  walk([structure], ([leaf]) => leaves.push(leaf));
  return leaves as LeafOf<N>[];
}

/** The inverse of `flatten`. */
function pack<const N, Leaf>(structure: N, leaves: readonly Leaf[]): WithLeaves<N, Leaf> {
  const count = flatten(structure).length;
  const given = Array.isArray(leaves) ? leaves.length : 'no array';
  if (given !== count)
    throw new ReflexarcError('structure', `pack: expected ${String(count)} leaves, got ${String(given)}`);
  let next = 0;
  return walk([structure], () => leaves[next++]) as WithLeaves<N, Leaf>;
}

/** Applies a function to each leaf of one nest, or to matching leaves of several. */
function map<const Nests extends [unknown, ...unknown[]], Leaf>(
  change: (...leaves: { [I in keyof Nests]: LeafOf<Nests[I]> }) => Leaf,
  ...nests: Nests
): WithLeaves<Nests[0], Leaf>;
function map<const N, Leaf>(structure: N, change: (leaf: LeafOf<N>) => Leaf): WithLeaves<N, Leaf>;
function map(...args: unknown[]): unknown {
  const change = typeof args[0] === 'function' ? args.shift() : args.pop();
  if (typeof change !== 'function')
    throw new ReflexarcError('structure', 'map: expected a function and nests');
  return walk(args, (leaves) => (change as (...all: unknown[]) => unknown)(...leaves));
}

/** The dotted path of each leaf, in the order of `flatten`. */
function paths(structure: unknown): string[] {
  const all: string[] = [];
  walk([structure], (_, path) => all.push(path));
  return all;
}

export const nest = { flatten, pack, map, paths };
