import type { Dtype, Shape } from './tensor.js';

/** One file. A string is a URL, or a path under Node; a Node stream counts as a stream. */
export type FileSource =
  | string
  | URL
  | Response
  | Blob
  | ReadableStream<Uint8Array>
  | AsyncIterable<Uint8Array>
  | ArrayBufferLike
  | ArrayBufferView
  | PromiseLike<Response | Blob | ArrayBufferLike | ArrayBufferView>;

/** One file, or several by name: an object, a `Map`, or the `File`s of a drop or a picker. */
export type Source =
  FileSource | Readonly<Record<string, FileSource>> | ReadonlyMap<string, FileSource> | Iterable<File>;

export interface Progress {
  /** Bytes so far, over all files of the source. */
  loaded: number;
  /** Never less than `loaded`; undefined when unknown. */
  total: number | undefined;
}

export interface ReadOptions {
  onProgress?: ((progress: Progress) => void) | undefined;
  signal?: AbortSignal | undefined;
  /** Used for every URL, companion files included. */
  fetch?: ((url: string, init: { signal: AbortSignal | null }) => Promise<Response>) | undefined;
  /** An SRI string for the first file, or an object with one for each file by name. */
  integrity?: string | Readonly<Record<string, string>> | undefined;
  /** For each file, and for what it inflates to. 1 GiB by default. */
  maxBytes?: number | undefined;
  /** Which file of several to start from, where their names do not tell. */
  entry?: string | undefined;
}

type InputSpecs =
  | { readonly shape?: Shape | null | undefined; readonly dtype?: Dtype | undefined }
  | readonly InputSpecs[]
  | { readonly [key: string]: InputSpecs };

export interface LoadOptions extends ReadOptions {
  /**
   * Inputs that are recurrent state, each with the output that feeds it at the next call. `'auto'` pairs them
   * where names and shapes leave no doubt.
   */
  state?: Readonly<Record<string, string>> | 'auto' | undefined;
  /** A signature or method: by default `serving_default`, `forward`, `action` or the only one. */
  signature?: string | undefined;
  /** Values or layers at which the model starts. What lies before them need not be supported. */
  inputs?: readonly string[] | undefined;
  /** Values or layers at which it ends. Stable-Baselines3 has `action`, `value`, `qValues` and `distribution`. */
  outputs?: readonly string[] | undefined;
  /** Shapes and dtypes that the file does not give, under the names of their inputs. */
  inputSpec?: Readonly<Record<string, InputSpecs | undefined>> | undefined;
  /** Stable-Baselines3: the file that `VecNormalize.save` wrote. */
  normalize?: FileSource | undefined;
  /** Stable-Baselines3: images come as `[B, C, H, W]`. */
  channelsFirst?: boolean | undefined;
}

/** The array that holds each dtype of a file. float16 and bfloat16 come as their bits. */
export interface StoredDataOf {
  float32: Float32Array;
  float64: Float64Array;
  float16: Uint16Array;
  bfloat16: Uint16Array;
  int8: Int8Array;
  int16: Int16Array;
  int32: Int32Array;
  int64: BigInt64Array;
  uint8: Uint8Array;
  uint16: Uint16Array;
  uint32: Uint32Array;
  uint64: BigUint64Array;
  bool: Uint8Array;
  string: Uint8Array[];
}

/** Row-major data in the dtype that the file has. */
export type StoredTensor = {
  [D in keyof StoredDataOf]: { dtype: D; shape: readonly number[]; data: StoredDataOf[D] };
}[keyof StoredDataOf];
