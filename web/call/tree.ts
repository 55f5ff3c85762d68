import { isShapedData } from '../arrays.js';

/** A nest's structure, fixed once so that a call only walks it. */
export interface Tree {
  /** The number of a leaf, or -1. */
  leaf: number;
  /** Undefined for an array. */
  keys: string[] | undefined;
  children: Tree[];
  /** An object with the keys, to copy. A copy keeps even `__proto__` as a plain key. */
  blank: object;
  /** The key under which a bare tensor counts, or the empty string. */
  bareKey: string;
}

/** From a nest whose leaves are their own numbers. */
export function treeOf(numbered: unknown): Tree {
  if (typeof numbered === 'number')
    return { leaf: numbered, keys: undefined, children: [], blank: {}, bareKey: '' };
  const blank = numbered as Record<string, unknown>;
  const keys = Array.isArray(numbered) ? undefined : Object.keys(blank);
  return { leaf: -1, keys, children: Object.values(blank).map(treeOf), blank, bareKey: '' };
}

/** Collects the leaves of `value`; false if it has another structure. A missing leaf is undefined. */
export function gather(tree: Tree, value: unknown, leaves: unknown[]): boolean {
  if (tree.leaf >= 0) {
    leaves[tree.leaf] = value;
    return true;
  }
  const { keys, children } = tree;
  if (keys === undefined) {
    if (!Array.isArray(value) || value.length !== children.length) return false;
    for (let i = 0; i < children.length; i++) {
      if (!gather(children[i] as Tree, value[i], leaves)) return false;
    }
    return true;
  }
  if (!isRecord(value) || (tree.bareKey !== '' && isShapedData(value)))
    return gatherBare(tree, value, leaves);
  let next = 0;
  // Unlike Object.keys, this allocates nothing.
  for (const key in value) {
    if (key !== keys[next++] && !Object.hasOwn(tree.blank, key)) return false;
  }
  for (let i = 0; i < keys.length; i++) {
    if (!gather(children[i] as Tree, value[keys[i] as string], leaves)) return false;
  }
  return true;
}

function gatherBare({ keys = [], children, bareKey }: Tree, value: unknown, leaves: unknown[]): boolean {
  if (bareKey === '' || value === undefined || value === null) return false;
  for (let i = 0; i < keys.length; i++) {
    if (!gather(children[i] as Tree, keys[i] === bareKey ? value : undefined, leaves)) return false;
  }
  return true;
}

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !ArrayBuffer.isView(value);
}

/** `value` with a plain object for each instance of a class that `gather` would read, so the core sees the same. */
export function withPlainObjects(tree: Tree, value: unknown): unknown {
  const { keys, children } = tree;
  if (tree.leaf >= 0) return value;
  if (keys === undefined) {
    return Array.isArray(value) && value.length === children.length
      ? children.map((child, i) => withPlainObjects(child, value[i]))
      : value;
  }
  if (!isRecord(value) || !keys.some((key) => key in value) || (tree.bareKey !== '' && isShapedData(value)))
    return value;
  const entries = keys.map((key, i) => [key, withPlainObjects(children[i] as Tree, value[key])]);
  for (const key in value) if (!Object.hasOwn(tree.blank, key)) entries.push([key, null]);
  return Object.fromEntries(entries);
}
