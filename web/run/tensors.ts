// The careful way in for data: every form that a callable takes, and the same error codes.
import { ARRAY_OF_DTYPE, DTYPE_OF_TAG, isScalar, isShapedData, isTypedArray, tagOf } from '../arrays.js';
import { type ErrorCode, ReflexarcError } from '../errors.js';
import type { Shape, TypedArray } from '../tensor.js';
import type { Declared } from './description.js';

/** @internal */
export interface Checked {
  shape: number[];
  /** Of the declared dtype. */
  data: TypedArray;
}

const MAX_RANK = 8;

/** @internal */
export const countOf = (shape: Shape): number =>
  shape.reduce<number>((count, size) => count * (size ?? 1), 1);
/** @internal */
export const shapeText = (shape: Shape): string => `[${shape.map((size) => size ?? '?').join(', ')}]`;
/** @internal */
export const arrayOf = (dtype: string) => ARRAY_OF_DTYPE[dtype] ?? Uint8Array;

/** @internal */
export function fail(code: ErrorCode, place: { name: string }, cause: string): never {
  throw new ReflexarcError(code, place.name ? `${place.name}: ${cause}` : cause);
}

function cast(item: number | bigint | boolean, dtype: string): number | bigint {
  const number = Number(item);
  if (dtype !== 'int64') return dtype === 'bool' ? Number(number !== 0) : number;
  return typeof item === 'bigint' ? item : BigInt(Number.isFinite(number) ? Math.trunc(number) : 0);
}

function fromHalves(bits: Uint16Array, isBrain: boolean): Float32Array {
  const words = Uint32Array.from(bits, (half) => {
    const rest = (half & 0x7fff) << 13;
    return isBrain ? half << 16 : ((half & 0x8000) << 16) | rest | (rest >= 0x7c00 << 13 ? 0x7f800000 : 0);
  });
  return new Float32Array(words.buffer).map((value) => (isBrain ? value : value * 2 ** 112));
}

/** A scalar, a typed array or nested arrays, in the shape that they have themselves. */
function readBare(value: unknown, declared: Declared, allowDowncast: boolean): Checked {
  const { dtype } = declared;
  const shape: number[] = [];
  for (let item = value; Array.isArray(item) || isTypedArray(item); item = item[0]) {
    if (shape.push(item.length) > MAX_RANK)
      fail('limit', declared, `the rank is past the limit of ${MAX_RANK}`);
  }
  const Data = arrayOf(dtype);
  if (value instanceof Data && dtype !== 'bool') return { shape, data: value };
  if (countOf(shape) > 2 ** 31) fail('limit', declared, `shape ${shapeText(shape)} has too many elements`);
  const data = new Data(countOf(shape));
  let next = 0;

  const fill = (item: unknown, axis: number): void => {
    const isList = Array.isArray(item) || isTypedArray(item);
    if (
      isList
        ? item.length !== shape[axis] || (isTypedArray(item) && axis + 1 < shape.length)
        : axis < shape.length
    ) {
      fail('shape', declared, `the nested array is ragged: expected shape ${shapeText(shape)}`);
    }
    if (isTypedArray(item)) {
      const from = DTYPE_OF_TAG[tagOf(item)] ?? '';
      if (!allowDowncast && !declared.accepts.includes(from) && (from !== 'uint8' || dtype !== 'bool')) {
        fail('dtype', declared, `expected ${dtype}, got ${from}; convert it or set allowInputDowncast`);
      }
      for (const element of item) data[next++] = cast(element, dtype);
    } else if (isList) {
      for (const inner of item as unknown[]) fill(inner, axis + 1);
    } else if (isScalar(item)) {
      data[next] = cast(item, dtype);
      // eslint-disable-next-line eqeqeq -- a bigint, a boolean and a number compare by value
      if (data[next++] != item && !dtype.startsWith('float')) {
        fail('dtype', declared, `expected ${dtype}, got ${item}, which it cannot hold exactly`);
      }
    } else {
      fail(
        typeof item === 'string' ? 'dtype' : 'structure',
        declared,
        `expected ${dtype} data, got ${tagOf(item)}`,
      );
    }
  };
  fill(value, 0);
  return { shape, data };
}

function claimedData(data: unknown, claimed: unknown, declared: Declared): unknown {
  if (typeof claimed !== 'string' || !Object.hasOwn(ARRAY_OF_DTYPE, claimed)) {
    return fail('dtype', declared, `there is no dtype ${String(claimed)}`);
  }
  if (!isTypedArray(data)) return readBare(data, { ...declared, dtype: claimed } as Declared, false).data;
  const held = DTYPE_OF_TAG[tagOf(data)] ?? '';
  if (held === 'uint16' && claimed.endsWith('float16'))
    return fromHalves(data as Uint16Array, claimed !== 'float16');
  if (held === 'uint8' && claimed === 'bool') return data.map((flag) => (flag ? 1 : 0) as never);
  return held === claimed
    ? data
    : fail('dtype', declared, `the dtype is given as ${claimed}, but the data is ${held}`);
}

/** @internal The shape that this many flat values give to one with at most one open size. */
export function filled(open: Shape, count: number): number[] | undefined {
  const shape = open.map((size) => size ?? (count / countOf(open) || 0));
  const isValid = countOf(shape) === count && shape.every((size) => size >= 0 && size === (size | 0));
  return isValid && open.indexOf(null) === open.lastIndexOf(null) ? shape : undefined;
}

/** @internal Flat data fills the declared shape. Any other keeps its own, which the caller checks. */
export function checkedTensor(value: unknown, declared: Declared, allowDowncast: boolean): Checked {
  const shaped = isShapedData(value) ? value : undefined;
  const given = shaped?.data ?? value;
  const claimed = shaped?.dtype ?? (tagOf(given) === 'Uint16Array' ? declared.words : null);
  const data = claimed ? claimedData(given, claimed, declared) : given;
  // Every dtype holds a bool.
  const bare = readBare(data, declared, allowDowncast || claimed === 'bool');
  if (!shaped && bare.shape.length !== 1) return bare;

  const wanted = (shaped?.shape ?? declared.shape) as Shape;
  if (wanted.length > MAX_RANK) fail('limit', declared, `the rank is past the limit of ${MAX_RANK}`);
  const shape = shaped && wanted.includes(null) ? undefined : filled(wanted, bare.data.length);
  if (!shape) fail('shape', declared, `${bare.data.length} values do not fill shape ${shapeText(wanted)}`);
  return { shape, data: bare.data };
}
