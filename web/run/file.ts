import type { Heap, Output } from '../call/outputs.js';
import { type ErrorCode, messageOf, ReflexarcError } from '../errors.js';
import type { Dtype, TypedArray } from '../tensor.js';
import { type Description, descriptionOf, textOf } from './description.js';
import { arrayOf, countOf, fail } from './tensors.js';

/** Those that give a number give a negative one for a failure. */
interface Exports {
  memory: WebAssembly.Memory;
  start(seed: bigint): number;
  records(): number;
  message(): number;
  bind(): number;
  run(): number;
  compute(): number;
  commit(): void;
  reset(): void;
  bind_state(): number;
  batch_size(): number;
  rows(count: number): number;
  reset_rows(): number;
  reindex(): number;
}

/** In the order of their outcomes, from -1 down. */
const CODES: ErrorCode[] = ['shape', 'shape', 'index', 'limit'];
const DTYPES: Dtype[] = ['float32', 'float64', 'int8', 'uint8', 'int32', 'int64', 'bool'];
/** The address of the data, the rank, and eight sizes. */
const RECORD_WORDS = 10;

/** @internal An instance of a compiled file, and views of its memory. */
export class CompiledFile {
  readonly description: Description;
  readonly exports: Exports;
  heap: Heap = {};
  #words = new Int32Array();

  constructor(description: Description, instance: WebAssembly.Instance, seed: bigint) {
    this.description = description;
    this.exports = instance.exports as unknown as Exports;
    this.check(this.exports.start(seed));
  }

  /** Throws for a failure. Memory may have grown, so it also renews the views. */
  check(outcome: number, detail = ''): number {
    if (this.#words.length === 0) {
      const { buffer } = this.exports.memory;
      this.heap = Object.fromEntries(DTYPES.map((dtype) => [dtype, new (arrayOf(dtype))(buffer)]));
      this.#words = new Int32Array(buffer);
    }
    if (outcome >= 0) return outcome;
    const text = (this.heap.uint8 as Uint8Array).subarray(this.exports.message());
    return fail(
      CODES[~outcome] ?? 'limit',
      this.description,
      textOf(text.subarray(0, text.indexOf(0))) + detail,
    );
  }

  /** The rank and the sizes of a tensor, to read or write. */
  sizesOf(record: number): Int32Array {
    const at = this.exports.records() / 4 + record * RECORD_WORDS;
    return this.#words.subarray(at + 1, at + RECORD_WORDS);
  }

  /** Without a shape, the input is left out. */
  setShape(record: number, shape?: readonly number[]): void {
    this.sizesOf(record).set(shape ? [shape.length, ...shape] : [-1]);
  }

  placeOf(record: number, declared: Dtype): Output & { shape: number[] } {
    // The list's own text: comparing it is a pointer check, which comparing a parsed one is not.
    const dtype = DTYPES[DTYPES.indexOf(declared)] ?? declared;
    const sizes = this.sizesOf(record);
    const shape = [...sizes.subarray(1, 1 + (sizes[0] ?? 0))];
    const address = this.#words[sizes.byteOffset / 4 - 1] ?? 0;
    return { dtype, shape, count: countOf(shape), start: address / arrayOf(dtype).BYTES_PER_ELEMENT };
  }

  write({ dtype, start }: Output, data: TypedArray): void {
    if (data.length > 0) (this.heap[dtype] as Float32Array).set(data as Float32Array, start);
  }
}

/** @internal */
export function startFile(
  module: WebAssembly.Module,
  name: string,
  seed: bigint,
  instance?: WebAssembly.Instance,
) {
  const description = descriptionOf(module, name);
  try {
    return new CompiledFile(description, instance ?? new WebAssembly.Instance(module), seed);
  } catch (cause) {
    if (cause instanceof ReflexarcError) throw cause;
    const code = (cause as Error).name === 'RangeError' ? 'limit' : 'format';
    throw new ReflexarcError(code, `${name} does not start: ${messageOf(cause)}`, { cause });
  }
}
