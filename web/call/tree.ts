/** A nest's structure, fixed once so that a call only walks it. */
export interface Tree {
  /** The number of a leaf, or -1. */
  leaf: number;
  /** Undefined for an array. */
  keys: string[] | undefined;
  children: Tree[];
  /** An object with the keys, to copy. A copy keeps even `__proto__` as a plain key. */
  blank: object;
}

/** From a nest whose leaves are their own numbers. */
export function treeOf(numbered: unknown): Tree {
  if (typeof numbered === 'number') return { leaf: numbered, keys: undefined, children: [], blank: {} };
  const blank = numbered as Record<string, unknown>;
  const keys = Array.isArray(numbered) ? undefined : Object.keys(blank);
  return { leaf: -1, keys, children: Object.values(blank).map(treeOf), blank };
}

/** Collects the leaves of `value`; false if it has another structure. A missing leaf is undefined. */
export function gather(tree: Tree, value: unknown, leaves: unknown[]): boolean {
  if (tree.leaf >= 0) {
    leaves[tree.leaf] = value;
    return true;
  }
  if (typeof value !== 'object' || value === null) return false;
  const { keys, children } = tree;
  if (keys === undefined) {
    if (!Array.isArray(value) || value.length !== children.length) return false;
    for (let i = 0; i < children.length; i++) {
      if (!gather(children[i] as Tree, value[i], leaves)) return false;
    }
    return true;
  }
  if (Array.isArray(value) || ArrayBuffer.isView(value)) return false;
  let surplus = 0;
  // eslint-disable-next-line @typescript-eslint/no-unused-vars -- unlike Object.keys, this allocates nothing
  for (const _ in value) surplus++;
  for (let i = 0; i < keys.length; i++) {
    const child = (value as Record<string, unknown>)[keys[i] as string];
    if (child !== undefined) surplus--;
    if (!gather(children[i] as Tree, child, leaves)) return false;
  }
  return surplus === 0;
}
