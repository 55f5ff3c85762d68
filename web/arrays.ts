import type { Scalar, Tensor, TypedArray } from './tensor.js';

export interface ArrayClass {
  new (length: number): TypedArray;
  new (buffer: ArrayBufferLike, byteOffset?: number, length?: number): TypedArray;
  readonly BYTES_PER_ELEMENT: number;
}

export const ARRAY_OF_DTYPE: Record<string, ArrayClass> = {
  float32: Float32Array,
  float64: Float64Array,
  int8: Int8Array,
  uint8: Uint8Array,
  int32: Int32Array,
  int64: BigInt64Array,
  bool: Uint8Array,
  int16: Int16Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
  float16: Uint16Array,
  bfloat16: Uint16Array,
};

export const DTYPE_OF_TAG: Record<string, string | undefined> = {
  Float32Array: 'float32',
  Float64Array: 'float64',
  Float16Array: 'float16',
  Int8Array: 'int8',
  Uint8Array: 'uint8',
  Uint8ClampedArray: 'uint8',
  Int16Array: 'int16',
  Uint16Array: 'uint16',
  Int32Array: 'int32',
  Uint32Array: 'uint32',
  BigInt64Array: 'int64',
  BigUint64Array: 'uint64',
};

/** Unlike `instanceof`, true for typed arrays of every realm. */
export function isTypedArray(value: unknown): value is TypedArray {
  return ArrayBuffer.isView(value) && 'length' in value;
}

/** The name of its built-in class, in whichever realm it was made. */
export function tagOf(value: unknown): string {
  return Object.prototype.toString.call(value).slice('[object '.length, -1);
}

export function bytesOf(value: unknown): Uint8Array | undefined {
  if (ArrayBuffer.isView(value)) return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
  return tagOf(value).endsWith('ArrayBuffer') ? new Uint8Array(value as ArrayBuffer) : undefined;
}

export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

export function isScalar(value: unknown): value is Scalar {
  return typeof value === 'number' || typeof value === 'bigint' || typeof value === 'boolean';
}

export interface ShapedData {
  shape: unknown[];
  data: TypedArray | unknown[];
  dtype?: unknown;
}

export function isShapedData(value: unknown): value is ShapedData {
  if (typeof value !== 'object' || value === null) return false;
  const { shape, data } = value as Partial<ShapedData>;
  return (
    Array.isArray(shape) &&
    !(typeof shape[0] === 'object' && shape[0]) &&
    (isTypedArray(data) || Array.isArray(data))
  );
}

/** A rank-0 tensor as its plain value; any other as it is. */
export function asResult(tensor: Tensor): Tensor | Scalar {
  if (tensor.shape.length > 0) return tensor;
  const value = tensor.data[0] as number | bigint;
  return tensor.dtype === 'bool' ? value !== 0 : value;
}
