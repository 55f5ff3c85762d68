import { ARRAY_OF_DTYPE } from '../arrays.js';
import type { TypedArray } from '../tensor.js';
import { type Input, writeInput } from './inputs.js';
import { type Heap, viewOf } from './outputs.js';

interface Place {
  dtype: string;
  shape: number[];
  offset: number;
  /** The axis that counts the rows of a call, or -1. */
  rowAxis: number;
  /** How data with no shape is read. */
  flatIs: 'refused' | 'one row' | 'whole';
}

/** From describeSignature in src/api/callable_reports.h. */
export interface Accepted {
  signature: number;
  base: number;
  rows: number;
  capacity: number;
  inputs: (Place | null)[];
}

interface PlacedInput extends Input, Omit<Place, 'flatIs'> {
  /** The elements of one row, or all if it has no rows. */
  perRow: number;
  // `flatIs`, worked out once: a string from wasm is slow to compare.
  flatIsWhole: boolean;
  flatIsOneRow: boolean;
}

/** A guess, which writing the input then checks. */
function rowsIn(input: PlacedInput, value: unknown): unknown {
  if (typeof value !== 'object' || value === null) return undefined;
  if (!Array.isArray(value) && !ArrayBuffer.isView(value))
    return (value as { shape?: ArrayLike<unknown> | null }).shape?.[input.rowAxis];
  let rows = value as ArrayLike<unknown> | null | undefined;
  if (typeof rows?.[0] !== 'object') {
    if (input.flatIsOneRow) return 1;
    return (rows?.length ?? 0) / input.perRow;
  }
  for (let axis = 0; axis < input.rowAxis; axis++) rows = rows?.[0] as typeof rows;
  return rows?.length;
}

/** Where the inputs of some shapes go, for any count of rows that there is room for. */
export class Signature {
  readonly number: number;
  rows = 0;
  readonly #capacity: number;
  readonly #inputs: (PlacedInput | null)[];
  /** The first input that has rows, or -1. */
  readonly #leader: number;

  constructor({ signature, base, rows, capacity, inputs }: Accepted, accepts: string[][]) {
    this.number = signature;
    this.#capacity = capacity;
    this.#inputs = inputs.map(
      (place, i) =>
        place && {
          // Not a spread, whose copies may differ in their hidden class.
          shape: place.shape,
          offset: place.offset,
          rowAxis: place.rowAxis,
          // The table's own key: comparing it is a pointer check, which comparing a string from wasm is not.
          dtype: Object.keys(ARRAY_OF_DTYPE).find((key) => key === place.dtype) ?? '',
          perRow: place.shape.reduce(
            (count, size, axis) => (axis === place.rowAxis ? count : count * size),
            1,
          ),
          flatIsWhole: place.flatIs === 'whole',
          flatIsOneRow: place.flatIs === 'one row',
          count: 0,
          start: 0,
          takesFlat: false,
          accepts: accepts[i] ?? [],
        },
    );
    this.#leader = inputs.findIndex((place) => place && place.rowAxis >= 0);
    this.#setRows(rows);
    this.moveTo(base);
  }

  moveTo(base: number): void {
    for (const input of this.#inputs) {
      if (input) input.start = (base + input.offset) / (ARRAY_OF_DTYPE[input.dtype]?.BYTES_PER_ELEMENT ?? 1);
    }
  }

  /** Copies the leaves in, if they have this signature. */
  write(leaves: unknown[], heap: Heap): boolean {
    const leader = this.#leader < 0 ? null : this.#inputs[this.#leader];
    const rows = leader && rowsIn(leader, leaves[this.#leader]);
    // Also for the same rows, so that a new batch size runs code that the engine has optimised.
    if (typeof rows === 'number' && rows === (rows | 0) && rows >= 1 && rows <= this.#capacity)
      this.#setRows(rows);
    return this.#writeAll(leaves, heap);
  }

  #setRows(rows: number): void {
    this.rows = rows;
    for (let i = 0; i < this.#inputs.length; i++) {
      const input = this.#inputs[i];
      if (!input) continue;
      if (input.rowAxis >= 0) input.shape[input.rowAxis] = rows;
      input.count = input.perRow * (input.rowAxis >= 0 ? rows : 1);
      input.takesFlat = input.flatIsWhole || (input.flatIsOneRow && rows === 1);
    }
  }

  #writeAll(leaves: unknown[], heap: Heap): boolean {
    const inputs = this.#inputs;
    for (let i = 0; i < inputs.length; i++) {
      const input = inputs[i];
      const leaf = leaves[i];
      if (!input) {
        if (leaf !== undefined) return false;
        continue;
      }
      if (!writeInput(input, viewOf(heap, input.dtype), leaf)) return false;
    }
    // A getter that made memory grow has left the writes in a detached view.
    return (heap.float32 as TypedArray).length > 0;
  }
}
