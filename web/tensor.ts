/** The typed array that holds each computed dtype. */
export interface DataOf {
  float32: Float32Array;
  float64: Float64Array;
  int8: Int8Array;
  uint8: Uint8Array;
  int32: Int32Array;
  int64: BigInt64Array;
  bool: Uint8Array;
}

/** What only the running program knows, such as the names in a loaded model. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- `unknown` would need a cast at every use
export type Untyped = any;

export type Dtype = keyof DataOf;

/** Sizes of axes; `null` is any size. */
export type Shape = readonly (number | null)[];

/** A shape of rank 1 or more. */
export type Ranked = readonly [number | null, ...(number | null)[]];

/** Row-major data that no later call changes. */
export interface Tensor<D extends Dtype = Dtype> {
  dtype: D;
  shape: readonly number[];
  data: DataOf[D];
}

/** A loaded model's output: a tensor of any dtype, so that `data[0] * 2` compiles, or a nest of them. */
export type UntypedTensor = Omit<Tensor, 'data'> & { data: Untyped } & Record<string, Untyped>;

/** What a rank-0 result of this dtype is. */
export type ScalarOf<D extends Dtype> = D extends 'int64' ? bigint : D extends 'bool' ? boolean : number;
export type Scalar = number | bigint | boolean;

export type TypedArray =
  DataOf[Dtype] | Uint8ClampedArray | Int16Array | Uint16Array | Uint32Array | BigUint64Array;

export type NestedArray = readonly (Scalar | NestedArray)[];

/** Every form in which a tensor can be given. */
export type TensorLike =
  | Scalar
  | TypedArray
  | NestedArray
  | {
      readonly shape: readonly number[];
      readonly data: TypedArray | readonly Scalar[];
      readonly dtype?: Dtype;
    };

/** A plain value for the shape `[]` and a tensor for any other; unchecked where the rank is not known. */
export type Result<D extends Dtype = Dtype, S extends Shape = Shape> = S extends readonly []
  ? ScalarOf<D>
  : S extends readonly [unknown, ...unknown[]]
    ? Tensor<D>
    : Untyped;
