import { gather, type Tree } from '../call/tree.js';
import { fail } from './tensors.js';

function treeText({ leaf, keys, children }: Tree): string {
  const parts = children.map((child, i) => (keys ? `${keys[i]}: ` : '') + treeText(child)).join(', ');
  return leaf >= 0 ? '_' : keys ? `{ ${parts} }` : `[${parts}]`;
}

/** @internal Collects the leaves of `value`, or throws. */
export function gatherAll(tree: Tree, value: unknown, leaves: unknown[], place: { name: string }): void {
  if (!gather(tree, value, leaves)) fail('structure', place, `expected ${treeText(tree)}`);
}
