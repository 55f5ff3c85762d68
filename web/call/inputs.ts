import { DTYPE_OF_TAG, isTypedArray } from '../arrays.js';
import type { Scalar, TypedArray } from '../tensor.js';

// The quick way in for an argument that fits a signature the core has already seen. Whatever these turn down
// goes to the core, which converts it or says what is wrong with it.

/** Where one input of a signature goes. */
export interface Input {
  dtype: string;
  shape: number[];
  count: number;
  /** In elements, from the start of memory. */
  start: number;
  takesFlat: boolean;
  /** The dtypes of typed data that need no check. */
  accepts: string[];
}

/** Up to here a loop beats the call of `set`. */
const SHORT = 16;

function writeScalar(input: Input, heap: TypedArray, at: number, value: unknown): boolean {
  const { dtype } = input;
  const number = typeof value === 'boolean' ? Number(value) : value;
  if (dtype === 'int64') {
    if (typeof number !== 'bigint' && !Number.isSafeInteger(number)) return false;
    const integer = BigInt(number as Scalar);
    heap[at] = integer;
    return heap[at] === integer;
  }
  if (typeof number !== 'number') return false;
  heap[at] = number;
  if (dtype === 'float32' || dtype === 'float64') return true;
  return heap[at] === number && (dtype !== 'bool' || number <= 1);
}

function writeFlat(input: Input, heap: TypedArray, at: number, count: number, data: unknown): boolean {
  if (isTypedArray(data)) {
    // Copying into a view that a getter has detached would throw, and so would copying from a detached one.
    if (data.length !== count || heap.length === 0) return false;
    if (count === 0) return input.accepts.includes(DTYPE_OF_TAG[data[Symbol.toStringTag]] ?? '');
    const tag = data[Symbol.toStringTag];
    if (tag !== 'Float32Array' || input.dtype !== 'float32') {
      const from = DTYPE_OF_TAG[tag] ?? '';
      if (input.dtype === 'bool' ? from !== 'uint8' : !input.accepts.includes(from)) return false;
      if (input.dtype === 'bool' || (input.dtype === 'int64' && from !== 'int64'))
        return writeEach(input, heap, at, data);
    }
    if (count > SHORT || tag !== 'Float32Array') (heap as Float32Array).set(data as Float32Array, at);
    else for (let i = 0; i < count; i++) heap[at + i] = data[i] as number;
    return true;
  }
  return Array.isArray(data) && data.length === count && writeEach(input, heap, at, data);
}

function writeEach(input: Input, heap: TypedArray, at: number, items: ArrayLike<unknown>): boolean {
  for (let i = 0; i < items.length; i++) {
    if (!writeScalar(input, heap, at + i, items[i])) return false;
  }
  return true;
}

function writeNested(
  input: Input,
  heap: TypedArray,
  at: number,
  count: number,
  axis: number,
  rows: unknown,
): boolean {
  const size = input.shape[axis] as number;
  if (axis === input.shape.length - 1) return writeFlat(input, heap, at, size, rows);
  if (!Array.isArray(rows) || rows.length !== size || size === 0) return false;
  for (let i = 0; i < size; i++) {
    if (!writeNested(input, heap, at + (i * count) / size, count / size, axis + 1, rows[i])) return false;
  }
  return true;
}

export function writeInput(input: Input, heap: TypedArray, value: unknown): boolean {
  const { start, count, shape } = input;
  if (typeof value !== 'object') return shape.length === 0 && writeScalar(input, heap, start, value);
  if (value === null) return false;
  const isArray = Array.isArray(value);
  if (isArray && typeof value[0] === 'object')
    return shape.length > 1 && writeNested(input, heap, start, count, 0, value);
  if (isArray || ArrayBuffer.isView(value))
    return input.takesFlat && writeFlat(input, heap, start, count, value);

  const given = value as { shape?: unknown; data?: unknown; dtype?: unknown };
  if (!Array.isArray(given.shape) || given.shape.length !== shape.length) return false;
  for (let axis = 0; axis < shape.length; axis++) {
    if (given.shape[axis] !== shape[axis]) return false;
  }
  if (given.dtype !== undefined) {
    const held = isTypedArray(given.data) ? DTYPE_OF_TAG[given.data[Symbol.toStringTag]] : input.dtype;
    if (given.dtype !== (held === 'uint8' && input.dtype === 'bool' ? 'bool' : held)) return false;
  }
  return writeFlat(input, heap, start, count, given.data);
}
