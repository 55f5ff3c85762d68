import type { Scalar } from 'reflexarc';

import { type Flat, placeOf, valueAt } from './tensors.js';

export interface Tolerance {
  atol: number;
  rtol: number;
}

export interface Comparison {
  /** How many elements are past the tolerance, and of how many. */
  wrong: number;
  count: number;
  largestError: number;
  /** The wrong element with the largest error. */
  worst?: { at: number[]; got: Scalar; expected: Scalar };
}

/** Axes of size 1 do not count, since a recording often lacks the batch axis. */
export function haveSameShape(a: Flat, b: Flat): boolean {
  const [first, second] = [a, b].map(({ shape }) => shape.filter((size) => size !== 1).join());
  return first === second;
}

/** Equal infinities, and two NaNs, have no error. A NaN against a number has an infinite one. */
function errorOf(got: number | bigint, expected: number | bigint): number {
  if (typeof got === 'bigint' && typeof expected === 'bigint') return Math.abs(Number(got - expected));
  if (Object.is(Number(got), Number(expected))) return 0;
  const error = Math.abs(Number(got) - Number(expected));
  return Number.isNaN(error) ? Infinity : error;
}

/** Floats are compared as `numpy.allclose` does, and integers by `atol` alone. */
export function compare(got: Flat, expected: Flat, { atol, rtol }: Tolerance): Comparison {
  const isFloat = got.dtype.startsWith('float');
  let [wrong, largestError, worstError, worstIndex] = [0, 0, 0, 0];
  for (let i = 0; i < got.data.length; i++) {
    const error = errorOf(got.data[i], expected.data[i]);
    largestError = Math.max(largestError, error);
    const slack = atol + (isFloat ? rtol * Math.abs(Number(expected.data[i])) : 0);
    if (error === 0 || (error < Infinity && error <= slack)) continue;
    wrong++;
    if (error > worstError) [worstError, worstIndex] = [error, i];
  }
  const comparison = { wrong, count: got.data.length, largestError };
  if (!wrong) return comparison;
  const worst = {
    at: placeOf(worstIndex, got.shape),
    got: valueAt(got, worstIndex),
    expected: valueAt(expected, worstIndex),
  };
  return { ...comparison, worst };
}
