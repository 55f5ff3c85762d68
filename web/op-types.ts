import type { LoopOps } from './loops.js';
import type { Nest } from './nest.js';
import type { Module } from './nn/module.js';
import type { OperationOnFloats, OperationOnNumbers } from './op-names.js';
import type { Session } from './session.js';
import type { DataOf, Dtype, NestedArray, Ranked, Scalar, Shape, TypedArray } from './tensor.js';
import type { Operand, Value } from './value.js';
import type { Variable } from './variable.js';

// Types follow the dtype and, where they can, the rank: that decides whether a result is a plain number.

type Size = number | null;
type Symbolic<D extends Dtype = Dtype, S extends Shape = Shape> = Value<D, S> | Variable<D, S>;

export type DtypeOf<X> =
  X extends Symbolic<infer D>
    ? D
    : X extends { readonly data: infer Data }
      ? DtypeOf<Data>
      : X extends TypedArray
        ? { [D in Exclude<Dtype, 'bool'>]: X extends DataOf[D] ? D : never }[Exclude<Dtype, 'bool'>]
        : X extends readonly (infer Item)[]
          ? NestedArray extends X
            ? Dtype
            : DtypeOf<Item>
          : X extends bigint
            ? 'int64'
            : X extends boolean
              ? 'bool'
              : 'float32';

export type ShapeOf<X> =
  X extends Symbolic<Dtype, infer S>
    ? S
    : X extends Scalar
      ? readonly []
      : X extends TypedArray | NestedArray
        ? Ranked
        : Shape;

type Floating<D extends Dtype> = D extends 'float64' ? D : 'float32';
type Counting<D extends Dtype> = D extends 'bool' ? 'int64' : D extends 'int8' | 'uint8' ? 'int32' : D;
type Among<D extends Dtype> = 'float64' extends D ? 'float64' : 'float32' extends D ? 'float32' : D;
type Strong<X> = X extends Symbolic | TypedArray | bigint ? DtypeOf<X> : never;
type Promoted<A, B> =
  Dtype extends Strong<A | B> ? Dtype : [Strong<A | B>] extends [never] ? 'float32' : Among<Strong<A | B>>;
type Broadcast<A extends Shape, B extends Shape> = A extends readonly []
  ? B
  : B extends readonly []
    ? A
    : A extends Ranked
      ? B extends A
        ? A
        : Ranked
      : B extends Ranked
        ? Ranked
        : Shape;
type Sizes<S extends Shape> = { readonly [I in keyof S]: Size };
type Dropped<S extends Shape> = S extends readonly [Size, ...infer Rest extends Shape] ? Sizes<Rest> : Shape;

type Dims = number | readonly number[];
type Same<X> = Value<DtypeOf<X>, ShapeOf<X>>;
type Resized<X> = Value<DtypeOf<X>, Sizes<ShapeOf<X>>>;
type Loose<X> = Value<DtypeOf<X>>;
type Floats<X, S extends Shape = ShapeOf<X>> = Value<Floating<DtypeOf<X>>, S>;

type Unary = <X extends Operand>(x: X) => Same<X>;
type Analytic = <X extends Operand>(x: X) => Floats<X>;
type Test = <X extends Operand>(x: X) => Value<'bool', ShapeOf<X>>;
type Binary = <A extends Operand, B extends Operand>(
  a: A,
  b: B,
) => Value<Promoted<A, B>, Broadcast<ShapeOf<A>, ShapeOf<B>>>;
type Quotient = <A extends Operand, B extends Operand>(
  a: A,
  b: B,
) => Value<Floating<Promoted<A, B>>, Broadcast<ShapeOf<A>, ShapeOf<B>>>;
type Comparison = <A extends Operand, B extends Operand>(
  a: A,
  b: B,
) => Value<'bool', Broadcast<ShapeOf<A>, ShapeOf<B>>>;

interface ReduceOptions {
  dim?: Dims;
  axis?: Dims;
  keepdim?: boolean;
  keepDims?: boolean;
}

type Kinds<D extends Dtype> = {
  same: D;
  float: Floating<D>;
  count: Counting<D>;
  bool: 'bool';
  index: 'int64';
};

interface Reduction<Kind extends keyof Kinds<Dtype>, More = unknown> {
  <X extends Operand>(x: X): Value<Kinds<DtypeOf<X>>[Kind], readonly []>;
  <X extends Operand>(
    x: X,
    dim: number,
    keepdim?: false,
  ): Value<Kinds<DtypeOf<X>>[Kind], Dropped<ShapeOf<X>>>;
  <X extends Operand>(
    x: X,
    dim: Dims | undefined,
    keepdim: true,
  ): Value<Kinds<DtypeOf<X>>[Kind], Sizes<ShapeOf<X>>>;
  <X extends Operand>(
    x: X,
    dim?: Dims | (ReduceOptions & More),
    keepdim?: boolean | (ReduceOptions & More),
  ): Value<Kinds<DtypeOf<X>>[Kind]>;
}

type Extremum = Reduction<'same'> &
  (<A extends Operand, B extends Symbolic>(
    a: A,
    b: B,
  ) => Value<Promoted<A, B>, Broadcast<ShapeOf<A>, ShapeOf<B>>>);

/** An operation with no symbolic operand joins the session that first uses it, or this one. */
interface Creation<D extends Dtype> {
  dtype?: D;
  session?: Session;
}
/** A size may be a symbolic integer, such as `ops.size(x, 0)`. */
type GivenSizes = readonly (number | Symbolic)[];
type Sized<S extends GivenSizes> = { readonly [Axis in keyof S]: S[Axis] extends number ? S[Axis] : null };
type Filled = <const S extends GivenSizes, D extends Dtype = 'float32'>(
  shape: S,
  dtype?: D | Creation<D>,
) => Value<D, Sized<S>>;
interface Loss<More = unknown, Other = never> {
  <X extends Operand>(x: X, target: Operand, options: { reduction: 'none' } & More): Floats<X, Ranked>;
  <X extends Operand>(
    x: X,
    target: Operand,
    options?: { reduction?: 'mean' | 'sum' | Other } & More,
  ): Floats<X, readonly []>;
}
type Along = number | { dim?: number; axis?: number };
type Joining = <X extends Operand>(parts: readonly X[], dim?: Along) => Value<DtypeOf<X>, Ranked>;

type PadMode = 'constant' | 'reflect' | 'replicate' | 'circular';

type FourierNorm = 'backward' | 'forward' | 'ortho';
interface RealTransform {
  <X extends Operand>(x: X, n?: number | null, dim?: number, norm?: FourierNorm): Floats<X, Ranked>;
  <X extends Operand>(x: X, options: { n?: number; dim?: number; norm?: FourierNorm }): Floats<X, Ranked>;
}
interface FrameOptions {
  hopLength?: number;
  winLength?: number;
  window?: Operand | null;
  center?: boolean;
  normalized?: boolean;
  onesided?: boolean;
}
interface ShortTimeTransform<More> {
  <X extends Operand>(x: X, nFft: number, options?: FrameOptions & More): Floats<X, Ranked>;
  <X extends Operand>(
    x: X,
    nFft: number,
    hopLength?: number | null,
    winLength?: number | null,
    window?: Operand | null,
    options?: FrameOptions & More,
  ): Floats<X, Ranked>;
}

interface WindowOptions {
  stride?: Dims;
  padding?: Dims | 'valid' | 'same';
  dilation?: Dims;
}
type Convolution<More = unknown> = <X extends Operand>(
  x: X,
  weight: Operand,
  bias?: Operand | null | (WindowOptions & { groups?: number } & More),
  options?: WindowOptions & { groups?: number } & More,
) => Floats<X, Ranked>;
type Pooling<Options> = <X extends Operand>(
  x: X,
  kernelSize: Dims,
  options?: Dims | Options,
) => Value<DtypeOf<X>, Ranked>;

/** A variable stands for its read, and a constant for itself. */
type Recorded<N> = N extends Operand
  ? Same<N>
  : N extends object
    ? { -readonly [Key in keyof N]: Recorded<N[Key]> }
    : [];
type GradientsOf<N, Unconnected> = N extends Symbolic
  ? Same<N> | Unconnected
  : { -readonly [Key in keyof N]: GradientsOf<N[Key], Unconnected> };

type Named<Names extends string, Type> = Readonly<Record<Names, Type>>;

/** PyTorch's operators in camelCase, with NumPy's broadcasting. docs/ops.md describes them. */
export interface Ops
  extends
    LoopOps,
    Named<
      | OperationOnNumbers
      | 'identity'
      | 'stopGradient'
      | 'trunc'
      | 'square'
      | 'relu6'
      | 'zerosLike'
      | 'onesLike'
      | 'randLike'
      | 'randnLike'
      | 'bernoulli',
      Unary
    >,
    Named<
      | OperationOnFloats
      | 'rsqrt'
      | 'reciprocal'
      | 'log2'
      | 'log10'
      | 'tan'
      | 'logSigmoid'
      | 'selu'
      | 'softsign'
      | 'silu'
      | 'mish'
      | 'hardswish'
      | 'hardsigmoid',
      Analytic
    >,
    Named<'isnan' | 'isinf' | 'isfinite' | 'logicalNot', Test>,
    Named<
      'add' | 'sub' | 'mul' | 'floorDivide' | 'pow' | 'maximum' | 'minimum' | 'fmod' | 'remainder',
      Binary
    >,
    Named<'div' | 'atan2', Quotient>,
    Named<
      | 'eq'
      | 'ne'
      | 'lt'
      | 'le'
      | 'gt'
      | 'ge'
      | 'notEqual'
      | 'less'
      | 'lessEqual'
      | 'greater'
      | 'greaterEqual'
      | 'logicalAnd'
      | 'logicalOr'
      | 'logicalXor',
      Comparison
    >,
    Named<'sum' | 'prod', Reduction<'count'>>,
    Named<'mean' | 'logsumexp', Reduction<'float'>>,
    Named<'var' | 'std', Reduction<'float', { correction?: number }>>,
    Named<'amax' | 'amin', Reduction<'same'>>,
    Named<'max' | 'min', Extremum>,
    Named<'any' | 'all', Reduction<'bool'>>,
    Named<'argmax' | 'argmin', Reduction<'index'>>,
    Named<'zeros' | 'ones' | 'rand' | 'randn', Filled>,
    Named<'cat' | 'concat' | 'stack', Joining>,
    Named<'clamp' | 'clip', <X extends Operand>(x: X, min?: Operand | null, max?: Operand | null) => Same<X>>,
    Named<'elu' | 'celu', <X extends Operand>(x: X, alpha?: number) => Floats<X>>,
    Named<'softmax' | 'logSoftmax', <X extends Operand>(x: X, dim?: Along) => Floats<X>>,
    Named<'tril' | 'triu', <X extends Operand>(x: X, diagonal?: number) => Same<X>>,
    Named<
      'reshape' | 'expand' | 'broadcastTo',
      <X extends Operand, const S extends readonly number[]>(x: X, shape: S) => Value<DtypeOf<X>, Sizes<S>>
    >,
    Named<
      'scatter' | 'scatterAdd',
      <X extends Operand>(x: X, dim: number, index: Operand, source: Operand) => Same<X>
    >,
    Named<
      'scatterNdUpdate' | 'scatterNdAdd',
      <X extends Operand>(x: X, indices: Operand, updates: Operand) => Same<X>
    >,
    Named<
      'tensor' | 'constant',
      <X extends Operand, D extends Dtype = DtypeOf<X>>(
        data: X,
        dtype?: D | Creation<D>,
      ) => Value<D, ShapeOf<X>>
    >,
    Named<
      'mseLoss' | 'l1Loss' | 'binaryCrossEntropy' | 'binaryCrossEntropyWithLogits' | 'crossEntropy',
      Loss
    >,
    Named<'huberLoss', Loss<{ delta?: number }>>,
    Named<'smoothL1Loss', Loss<{ beta?: number }>>,
    Named<'klDiv', Loss<{ logTarget?: boolean }, 'batchmean'>>,
    Named<'conv1d' | 'conv2d' | 'conv3d', Convolution>,
    Named<'convTranspose1d' | 'convTranspose2d', Convolution<{ outputPadding?: Dims }>>,
    Named<'maxPool1d' | 'maxPool2d', Pooling<WindowOptions>>,
    Named<
      'avgPool1d' | 'avgPool2d',
      Pooling<Omit<WindowOptions, 'dilation'> & { countIncludePad?: boolean }>
    > {
  cast<X extends Operand, D extends Dtype>(x: X, dtype: D): Value<D, ShapeOf<X>>;
  full<const S extends GivenSizes, D extends Dtype = 'float32'>(
    shape: S,
    value: Scalar,
    dtype?: D | Creation<D>,
  ): Value<D, Sized<S>>;
  fullLike<X extends Operand>(x: X, value: number): Same<X>;
  arange<D extends Dtype = 'float32'>(
    start: number,
    end?: number | Creation<D>,
    step?: number | Creation<D>,
    dtype?: D | Creation<D>,
  ): Value<D, readonly [Size]>;
  eye<D extends Dtype = 'float32'>(n: number, dtype?: D | Creation<D>): Value<D, readonly [Size, Size]>;
  randint<const S extends GivenSizes, D extends Dtype = 'int64'>(
    low: number,
    high: number,
    shape: S,
    dtype?: D | Creation<D>,
  ): Value<D, Sized<S>>;
  /** Draws a class for each row of logits. */
  categorical<X extends Operand>(logits: X): Value<'int64', Dropped<ShapeOf<X>>>;
  /** Drops only while the scalar `training` is true, which it is by default. */
  dropout<X extends Operand>(
    x: X,
    p?: number | { p?: number; training?: Operand },
    training?: Operand | { training?: Operand },
  ): Same<X>;
  /** The size of an axis, or the count of all elements. */
  size(x: Operand, dim?: number): Value<'int64', readonly []>;

  leakyRelu<X extends Operand>(x: X, negativeSlope?: number): Floats<X>;
  gelu<X extends Operand>(x: X, options?: { approximate?: 'none' | 'tanh' }): Floats<X>;
  where<C extends Operand, A extends Operand, B extends Operand>(
    condition: C,
    a: A,
    b: B,
  ): Value<Promoted<A, B>, Broadcast<ShapeOf<C>, Broadcast<ShapeOf<A>, ShapeOf<B>>>>;
  maskedFill<X extends Operand>(x: X, mask: Operand, value: Operand): Same<X>;

  flatten<X extends Operand>(x: X, startDim?: number, endDim?: number): Value<DtypeOf<X>, Ranked>;
  squeeze<X extends Operand>(x: X, dim: number): Value<DtypeOf<X>, Dropped<ShapeOf<X>>>;
  squeeze<X extends Operand>(x: X, dim?: Dims): Loose<X>;
  unsqueeze<X extends Operand>(x: X, dim: number): Value<DtypeOf<X>, readonly [Size, ...Sizes<ShapeOf<X>>]>;
  expandAs<X extends Operand, Other extends Operand>(x: X, other: Other): Value<DtypeOf<X>, ShapeOf<Other>>;
  permute<X extends Operand>(x: X, dims: readonly number[]): Resized<X>;
  transpose<X extends Operand>(x: X, dim0?: number, dim1?: number): Resized<X>;
  movedim<X extends Operand>(x: X, source: number, destination: number): Resized<X>;
  flip<X extends Operand>(x: X, dim?: Dims): Same<X>;
  tile<X extends Operand>(x: X, repeats: readonly number[]): Value<DtypeOf<X>, Ranked>;
  split<X extends Operand>(x: X, sizes: Dims, dim?: Along): Resized<X>[];
  chunk<X extends Operand>(x: X, chunks: number, dim?: Along): Resized<X>[];
  unbind<X extends Operand>(x: X, dim?: Along): Value<DtypeOf<X>, Dropped<ShapeOf<X>>>[];
  pad<X extends Operand>(x: X, pad: readonly number[], mode?: PadMode, value?: number): Resized<X>;

  slice<X extends Operand>(x: X, dim: number, start?: number, end?: number, step?: number): Resized<X>;
  narrow<X extends Operand>(x: X, dim: number, start: number, length: number): Resized<X>;
  select<X extends Operand>(x: X, dim: number, index: number): Value<DtypeOf<X>, Dropped<ShapeOf<X>>>;
  indexSelect<X extends Operand, I extends Operand>(
    x: X,
    dim: number,
    index: I,
  ): Value<DtypeOf<X>, ShapeOf<I> extends Ranked ? Ranked : Shape>;
  gather<X extends Operand>(x: X, dim: number, index: Operand): Resized<X>;
  gatherNd<X extends Operand>(x: X, indices: Operand): Loose<X>;
  oneHot<D extends Dtype = 'float32'>(indices: Operand, numClasses: number, dtype?: D): Value<D, Ranked>;
  embedding<W extends Operand>(indices: Operand, weight: W): Value<DtypeOf<W>, Ranked>;

  norm<X extends Operand>(x: X, p?: number): Floats<X, readonly []>;
  norm<X extends Operand>(
    x: X,
    p: number | (ReduceOptions & { p?: number }),
    dim?: Dims,
    keepdim?: boolean,
  ): Floats<X, Shape>;
  cumsum<X extends Operand>(x: X, dim: Along): Value<Counting<DtypeOf<X>>, ShapeOf<X>>;
  argsort<X extends Operand>(x: X, dim?: number, descending?: boolean): Value<'int64', ShapeOf<X>>;
  sort<X extends Operand>(
    x: X,
    dim?: number,
    descending?: boolean,
  ): [values: Same<X>, indices: Value<'int64', ShapeOf<X>>];
  topk<X extends Operand>(
    x: X,
    k: number,
    dim?: number,
    largest?: boolean,
  ): [values: Resized<X>, indices: Value<'int64', Sizes<ShapeOf<X>>>];

  matmul<A extends Operand, B extends Operand>(
    a: A,
    b: B,
  ): Value<
    Promoted<A, B>,
    ShapeOf<A> | ShapeOf<B> extends readonly [Size]
      ? readonly []
      : Broadcast<Dropped<ShapeOf<A>>, Dropped<ShapeOf<B>>> extends Ranked
        ? Ranked
        : Shape
  >;
  outer<A extends Operand, B extends Operand>(a: A, b: B): Value<Promoted<A, B>, readonly [Size, Size]>;
  linear<X extends Operand>(x: X, weight: Operand, bias?: Operand | null): Value<DtypeOf<X>, Ranked>;
  layerNorm<X extends Operand>(
    x: X,
    normalizedShape: Dims,
    weight?: Operand | null,
    bias?: Operand | null,
    eps?: number,
  ): Floats<X>;

  /** A complex number is a last axis of 2, which `dim` does not count. */
  readonly rfft: RealTransform;
  readonly irfft: RealTransform;
  /** From `[batch?, samples]` to `[batch?, bins, frames, 2]`. */
  readonly stft: ShortTimeTransform<{ padMode?: PadMode }>;
  readonly istft: ShortTimeTransform<{ length?: number }>;

  /** Builds a value that waits for `first`: its reads see those writes. */
  after<const N>(first: Nest<Value | Variable>, build: () => N): Recorded<N>;
  /** Runs one branch, with its effects. */
  cond<const N>(predicate: Operand, whenTrue: () => N, whenFalse: () => unknown): Recorded<N>;
  /** The gradients of the sum of `y`, in the structure of `wrt`. */
  gradients<const N extends Nest<Value | Variable>>(
    y: Value | Variable,
    wrt: N,
    options: { unconnected: 'zero' },
  ): GradientsOf<N, never>;
  gradients<const N extends Nest<Value | Variable>>(
    y: Value | Variable,
    wrt: N,
    options?: { unconnected?: 'null' | 'zero' },
  ): GradientsOf<N, null>;
  /** For each trainable variable of a module or of `namedVariables()`; by default for those that `y` reads. */
  gradients(
    y: Value | Variable,
    wrt?: Module | ReadonlyMap<string, Variable>,
    options?: { unconnected?: 'null' | 'zero' },
  ): Map<Variable, Value | null>;
}
