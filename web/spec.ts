import { ARRAY_OF_DTYPE, asResult, isShapedData, isTypedArray } from './arrays.js';
import { ReflexarcError } from './errors.js';
import { type Nest, walk, type WithLeaves } from './nest.js';
import type { Dtype, NestedArray, Shape, Tensor, TypedArray } from './tensor.js';
import { bridgeAmong, type Value } from './value.js';

// Specs are plain objects that belong to no session, so there is no wasm instance to ask about them here.

export interface Spec<D extends Dtype = Dtype, S extends Shape = Shape> {
  readonly shape: S;
  readonly dtype: D;
}

export type Bound = number | NestedArray | TypedArray;

/** Bounds are inclusive and broadcast against the shape. They describe; they are not enforced. */
export interface BoundedSpec<D extends Dtype = Dtype, S extends Shape = Shape> extends Spec<D, S> {
  readonly min: Bound;
  readonly max: Bound;
}

const MAX_RANK = 8;
const DTYPES: readonly unknown[] = ['float32', 'float64', 'int8', 'uint8', 'int32', 'int64', 'bool'];

const isList = (value: unknown): value is ArrayLike<unknown> => Array.isArray(value) || isTypedArray(value);
const text = (shape: Shape) => `[${shape.map((size) => size ?? '?').join(', ')}]`;

function shapeOf(value: unknown): Shape {
  if (isList(value)) return [value.length, ...(value.length > 0 ? shapeOf(value[0]) : [])];
  const hasShape = isShapedData(value) || (typeof value === 'object' && value !== null && 'shape' in value);
  return hasShape ? ((value.shape as Shape | null) ?? [null]) : [];
}

function tensor<const S extends Shape, D extends Dtype = 'float32'>(shape: S, dtype?: D): Spec<D, S> {
  const sizes: unknown = shape;
  if (
    !Array.isArray(sizes) ||
    !shape.every((size) => size === null || (Number.isSafeInteger(size) && size >= 0))
  ) {
    throw new ReflexarcError(
      'shape',
      `a shape is an array of whole numbers from 0, or null; got ${String(sizes)}`,
    );
  }
  if (shape.length > MAX_RANK) {
    throw new ReflexarcError(
      'limit',
      `rank ${String(shape.length)} is past the limit of ${String(MAX_RANK)}`,
    );
  }
  if (!DTYPES.includes(dtype ?? 'float32')) {
    throw new ReflexarcError(
      'dtype',
      `unknown dtype "${String(dtype)}"; expected one of ${DTYPES.join(', ')}`,
    );
  }
  return { shape: [...shape] as Shape as S, dtype: dtype ?? ('float32' as D) };
}

function checkBounds(min: unknown, max: unknown, shape: Shape): void {
  if (shape.length === 0 && !isList(min) && !isList(max)) {
    if (Number(min) <= Number(max)) return;
    throw new ReflexarcError('structure', `the minimum ${String(min)} is above the maximum ${String(max)}`);
  }
  const along = [min, max].map((bound) =>
    isList(bound) && shapeOf(bound).length >= shape.length ? bound : [bound],
  );
  const count = Math.max(...along.map((items) => items.length));
  if (shape.length === 0 || along.some(({ length }) => length !== 1 && length !== (shape[0] ?? count))) {
    throw new ReflexarcError('shape', 'the bounds do not broadcast to the shape of the spec');
  }
  for (let i = 0; i < count; i++) {
    const [low, high] = along.map((items) => items[i % items.length]);
    checkBounds(low, high, shape.slice(1));
  }
}

function bounded<const S extends Shape, D extends Dtype = 'float32'>(
  shape: S,
  dtype?: D,
  min: Bound = 0,
  max: Bound = 1,
): BoundedSpec<D, S> {
  const plain = tensor(shape, dtype);
  checkBounds(min, max, shape);
  return { ...plain, min, max };
}

/** Tensors of zeros, with a leading axis for `batch`, or for each of its sizes. */
function zeros<const N extends Nest<Spec>>(
  specs: N,
  batch?: number | readonly number[],
): WithLeaves<N, Tensor>;
/** Symbolic zeros, for a size such as `ops.size(x, 0)`. */
function zeros<const N extends Nest<Spec>>(
  specs: N,
  batch: Value | readonly (number | Value)[],
): WithLeaves<N, Value>;
function zeros(specs: Nest<Spec>, batch: unknown = []): unknown {
  const bridge = bridgeAmong([batch], 1);
  return walk([specs], ([leaf], path) => {
    const sizes = [batch, shapeOf(leaf)].flat() as Shape;
    if (bridge) return bridge.call('op', 'zeros', [sizes, (leaf as Spec).dtype]);
    const { shape, dtype } = tensor(sizes, (leaf as Spec).dtype);
    if (shape.includes(null))
      throw new ReflexarcError('shape', `${path || 'zeros'}: ${text(shape)} has an unknown size`);
    const count = shape.reduce<number>((product, size) => product * (size ?? 1), 1);
    if (count >= 2 ** 31)
      throw new ReflexarcError('limit', `${path || 'zeros'}: ${text(shape)} is too large`);
    return asResult({ dtype, shape, data: new (ARRAY_OF_DTYPE[dtype] ?? Float32Array)(count) } as Tensor);
  });
}

/** How many leading axes the values, tensors or symbolic, have beyond their specs. */
function outerRank(values: unknown, specs: Nest<Spec>): number {
  let rank: number | undefined;
  const measure = ([leaf, value]: unknown[], path: string) => {
    const [inner, shape] = [shapeOf(leaf), shapeOf(value)];
    const outer = shape.length - inner.length;
    const place = path || 'outerRank';
    if (outer < 0 || inner.some((size, axis) => size !== null && size !== (shape[outer + axis] ?? size))) {
      throw new ReflexarcError('shape', `${place}: shape ${text(shape)} does not end in ${text(inner)}`);
    }
    rank ??= outer;
    if (outer !== rank) {
      throw new ReflexarcError(
        'shape',
        `${place} has ${String(outer)} outer axes, but others have ${String(rank)}`,
      );
    }
  };
  walk([specs, values], measure, true);
  return rank ?? 0;
}

export const spec = { tensor, bounded, zeros, outerRank };
