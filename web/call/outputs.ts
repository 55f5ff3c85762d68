import { ARRAY_OF_DTYPE, DTYPE_OF_TAG, isShapedData, isTypedArray } from '../arrays.js';
import { ReflexarcError } from '../errors.js';
import type { TypedArray } from '../tensor.js';
import type { Tree } from './tree.js';

/** Where one result lies after a run. */
export interface Output {
  dtype: string;
  shape: readonly number[];
  count: number;
  /** In elements, from the start of memory. */
  start: number;
}

export type Layout = (Output | null)[];
export type Heap = Record<string, TypedArray>;

/** A named property is quicker to read than a computed one. */
export const viewOf = (heap: Heap, dtype: string) =>
  (dtype === 'float32' ? heap.float32 : heap[dtype]) as TypedArray;

/** In the order of the core's numbers for them. */
const DTYPES = Object.keys(ARRAY_OF_DTYPE);
const ITEM_BYTES = Object.values(ARRAY_OF_DTYPE).map((Data) => Data.BYTES_PER_ELEMENT);

/**
 * Reads a table with the dtype, address, rank and sizes of each result that is not null. A new batch size comes
 * here before the engine has optimised it, where iterators and new objects would cost as much as a small model.
 */
export function updateLayout(layout: Layout, words: Int32Array, at: number): void {
  for (let leaf = 0; leaf < layout.length; leaf++) {
    const output = layout[leaf];
    if (!output) continue;
    const code = words[at++] as number;
    output.dtype = DTYPES[code] as string;
    output.start = (words[at++] as number) / (ITEM_BYTES[code] as number);
    const rank = words[at++] as number;
    let isSame = output.shape.length === rank;
    for (let axis = 0; axis < rank; axis++) isSame &&= output.shape[axis] === words[at + axis];
    if (!isSame) {
      const shape: number[] = [];
      output.count = 1;
      for (let axis = 0; axis < rank; axis++) output.count *= shape[axis] = words[at + axis] as number;
      // Every result of this layout shares its shape.
      output.shape = Object.freeze(shape);
    }
    at += rank;
  }
}

/** Engines keep a typed array this short on their own heap, where a loop beats `slice`. */
const SHORT = 16;

function readOutput(output: Output, heap: Heap): unknown {
  const { dtype, shape, start, count } = output;
  const all = viewOf(heap, dtype) as Float32Array;
  if (shape.length === 0) return dtype === 'bool' ? all[start] !== 0 : all[start];
  if (count > SHORT || dtype !== 'float32') return { dtype, shape, data: all.slice(start, start + count) };
  const data = new Float32Array(count);
  for (let i = 0; i < count; i++) data[i] = all[start + i] as number;
  return { dtype, shape, data };
}

export function readResults(tree: Tree, layout: Layout, heap: Heap): unknown {
  if (tree.leaf >= 0) {
    const output = layout[tree.leaf];
    return output ? readOutput(output, heap) : null;
  }
  const { keys, children } = tree;
  if (keys === undefined) return children.map((child) => readResults(child, layout, heap));
  const result: Record<string, unknown> = { ...tree.blank };
  for (let i = 0; i < keys.length; i++)
    result[keys[i] as string] = readResults(children[i] as Tree, layout, heap);
  return result;
}

/** Replaces each `{ shape, data }` by its data. */
export function unwrapTargets(targets: unknown[]): void {
  for (let i = 0; i < targets.length; i++) {
    const leaf = targets[i];
    if (!ArrayBuffer.isView(leaf) && isShapedData(leaf)) targets[i] = leaf.data;
  }
}

/** Throws unless every target is a typed array that can take its result. */
export function checkTargets(targets: unknown[], layout: Layout, pathOf: (leaf: number) => string): void {
  for (let i = 0; i < layout.length; i++) {
    const output = layout[i];
    if (!output) continue;
    const target = targets[i];
    if (!isTypedArray(target)) throw new ReflexarcError('structure', `${pathOf(i)}: expected a typed array`);
    const tag = target[Symbol.toStringTag];
    const held = tag === 'Float32Array' ? 'float32' : (DTYPE_OF_TAG[tag] ?? '');
    if (held !== (output.dtype === 'bool' ? 'uint8' : output.dtype)) {
      throw new ReflexarcError('dtype', `${pathOf(i)}: expected room for ${output.dtype}, got ${held}`);
    }
    if (target.length !== output.count) {
      const wanted = `${String(output.count)} values of shape [${output.shape.join(', ')}]`;
      throw new ReflexarcError(
        'shape',
        `${pathOf(i)}: expected room for ${wanted}, got ${String(target.length)}`,
      );
    }
  }
}

/** A loop, since `subarray` would allocate a view. */
export function fillTargets(targets: unknown[], layout: Layout, heap: Heap): void {
  for (let leaf = 0; leaf < layout.length; leaf++) {
    const output = layout[leaf];
    if (!output) continue;
    const target = targets[leaf] as Float32Array;
    const all = viewOf(heap, output.dtype) as Float32Array;
    for (let i = 0, { start, count } = output; i < count; i++) target[i] = all[start + i] as number;
  }
}
