import type { Scalar, Shape, StoredTensor, Tensor } from 'reflexarc';

export type Shown = StoredTensor | Tensor | Scalar;

export const formatShape = (shape: Shape | null): string =>
  shape ? `[${shape.map((size) => size ?? '?').join(', ')}]` : 'any';

export function asTensor(value: Shown): {
  dtype: string;
  shape: readonly number[];
  data: ArrayLike<unknown>;
} {
  if (typeof value === 'object') return value;
  return {
    dtype: { bigint: 'int64', boolean: 'bool' }[typeof value as string] ?? 'number',
    shape: [],
    data: [value],
  };
}

/** The number that these bits of a 16-bit float stand for. */
function fromBits(bits: number, fractionBits: number): number {
  const highest = 0x7fff >> fractionBits;
  const [exponent, fraction] = [(bits & 0x7fff) >> fractionBits, (bits / 2 ** fractionBits) % 1];
  const sign = bits & 0x8000 ? -1 : 1;
  if (exponent === highest) return fraction ? NaN : sign * Infinity;
  return sign * (exponent ? 1 + fraction : fraction) * 2 ** (Math.max(exponent, 1) - (highest >> 1));
}

function formatElement(value: unknown, dtype: string): string {
  if (value instanceof Uint8Array) return JSON.stringify(new TextDecoder().decode(value.subarray(0, 40)));
  if (dtype === 'bool') return String(Boolean(value));
  if (typeof value !== 'number') return String(value);
  const number =
    dtype === 'float16' ? fromBits(value, 10) : dtype === 'bfloat16' ? fromBits(value, 7) : value;
  return Number.isInteger(number) && Math.abs(number) < 1e15 ? String(number) : number.toPrecision(5);
}

/** The first few elements. */
export function formatValues(value: Shown, most: number): string {
  const { dtype, data } = asTensor(value);
  const shown = Array.from({ length: Math.min(most, data.length) }, (_, i) => formatElement(data[i], dtype));
  return [...shown, ...(data.length > most ? ['…'] : [])].join(', ');
}
