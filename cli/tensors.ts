import type { Scalar, Tensor } from 'reflexarc';

/** A tensor of any rank, 0 included, and of any dtype that has a typed array of its values. */
export interface Flat {
  dtype: string;
  shape: readonly number[];
  data: Tensor['data'] | Int16Array | Uint16Array | Uint32Array | BigUint64Array;
}

export const countOf = (shape: readonly number[]): number => shape.reduce((count, size) => count * size, 1);

export function flatOf(result: Flat | Scalar): Flat {
  if (typeof result === 'object') return result;
  if (typeof result === 'bigint') return { dtype: 'int64', shape: [], data: BigInt64Array.of(result) };
  if (typeof result === 'boolean') return { dtype: 'bool', shape: [], data: Uint8Array.of(Number(result)) };
  if (Object.is(Math.fround(result), result))
    return { dtype: 'float32', shape: [], data: Float32Array.of(result) };
  return { dtype: 'float64', shape: [], data: Float64Array.of(result) };
}

export function rowOf({ dtype, shape, data }: Flat, row: number): Flat {
  const size = countOf(shape.slice(1));
  return { dtype, shape: shape.slice(1), data: data.subarray(row * size, (row + 1) * size) };
}

/** The fewest digits that read back as the same value of the dtype. */
export function valueAt({ dtype, data }: Flat, index: number): Scalar {
  const value = data[index];
  if (dtype === 'bool') return Boolean(value);
  if (dtype !== 'float32') return value;
  const spellings = [6, 7, 8, 9].map((digits) => Number(Number(value).toPrecision(digits)));
  return spellings.find((spelling) => Math.fround(spelling) === value) ?? value;
}

export function nestedOf(tensor: Flat): unknown {
  if (!tensor.shape.length) return valueAt(tensor, 0);
  return Array.from({ length: tensor.shape[0] }, (_, row) => nestedOf(rowOf(tensor, row)));
}

/** The position in each axis of an element. */
export function placeOf(index: number, shape: readonly number[]): number[] {
  return shape.map((size, axis) => Math.floor(index / countOf(shape.slice(axis + 1))) % size);
}
