// The tensor that the two texts of an input's field describe.
import type { Dtype, Scalar } from 'reflexarc';

import { formatCount } from '../ui/units';
import { countOf, type Port } from './model';
import { scalarOf, wordsOf } from './numbers';

const MOST_VALUES = 2 ** 24;
const SEVERAL_ROWS = /\][\s,]*\[/;

export interface Entry {
  shape: number[];
  /** Every value, or one that fills the shape. */
  values: Scalar[] | 'random';
}

/** One row of values gives one free size. */
function freeSize(sizes: string[], typed: string): number | undefined {
  const known = sizes.filter((size) => size !== '?').map(Number);
  if (known.length !== sizes.length - 1 || SEVERAL_ROWS.test(typed)) return undefined;
  const count = wordsOf(typed).words.length;
  return count > 1 && count % countOf(known) === 0 ? count / countOf(known) : undefined;
}

function readShape(port: Port, text: string, typed: string): number[] {
  const sizes = text
    .replace(/torch\.Size/, '')
    .split(/[\s,;x×[\]()]+/)
    .filter(Boolean);
  if (!sizes.every((size) => /^(\d+|\?)$/.test(size))) throw new Error('a shape is a list of whole numbers');
  const free = sizes.includes('?') ? freeSize(sizes, typed) : 0;
  if (free === undefined) {
    const cause = port.shape ? 'the file leaves a size free' : 'the file gives no shape';
    throw new Error(`${cause}; put a size in place of each ?, or give all the values in one row`);
  }
  const shape = sizes.map((size) => (size === '?' ? free : Number(size)));
  if (countOf(shape) > MOST_VALUES)
    throw new Error(`this page takes up to ${formatCount(MOST_VALUES)} values`);
  return shape;
}

function readValues(dtype: Dtype, typed: string, count: number): Entry['values'] {
  if (typed.trim() === 'random') return 'random';
  const { words, hasDecimalCommas } = wordsOf(typed, count);
  if (!words.length) throw new Error('give it a value');
  const values = words.map((word) => scalarOf(word, dtype));
  if (values.length === 1 || values.length === count) return values;
  const reading = hasDecimalCommas ? ', read with decimal commas' : '';
  throw new Error(
    `the shape holds ${formatCount(count)} ${count === 1 ? 'value' : 'values'}, but there are ${formatCount(values.length)}${reading}`,
  );
}

/** Throws what is wrong with the texts. */
export function readEntry(port: Port, shapeText: string, valuesText: string): Entry {
  const shape = readShape(port, shapeText, valuesText);
  return { shape, values: readValues(port.dtype, valuesText, countOf(shape)) };
}

/** Integers other than bytes are often indices, of which only the first two are likely to exist. */
export const randomIntegerLimit = (dtype: Dtype): number => (dtype === 'uint8' ? 256 : 2);

function draw(dtype: Dtype): Scalar {
  if (dtype.startsWith('float')) return Math.round(200 * Math.random() - 100) / 100;
  return scalarOf(String(Math.floor(Math.random() * randomIntegerLimit(dtype))), dtype);
}

export const dataOf = (dtype: Dtype, { shape, values }: Entry): Scalar[] =>
  Array.from({ length: countOf(shape) }, (_, i) =>
    values === 'random' ? draw(dtype) : values[i % values.length],
  );
