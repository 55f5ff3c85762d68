import { ARRAY_OF_DTYPE } from '../arrays.js';
import type { Bridge, Handle } from '../bridge.js';
import { ReflexarcError } from '../errors.js';
import { nest } from '../nest.js';
import type { TypedArray } from '../tensor.js';
import { type Input, writeInput } from './inputs.js';
import { checkTargets, fillTargets, type Layout, readResults, unwrapTargets } from './outputs.js';
import { gather, type Tree, treeOf, withPlainObjects } from './tree.js';

/** From describeCallable in src/api/callable_reports.h. */
export interface Description {
  name: string;
  inputSpec: unknown;
  outputSpec: unknown;
  inputLeaves: unknown;
  outputLeaves: unknown;
  positional: boolean;
  bareKey: string;
  accepts: string[][];
  warnings: string[];
}

interface Placed {
  dtype: string;
  shape: number[];
}

/** From describeSignature. */
interface Prepared {
  signature: number;
  base: number;
  inputs: ((Placed & { offset: number; takesFlat: boolean }) | null)[];
}

interface Signature {
  number: number;
  inputs: (Input | null)[];
  layoutId: number;
  layout: Layout;
}

const MOST_LAYOUTS = 512;

function place({ dtype, shape }: Placed, address: number) {
  // The table's own key: comparing it is a pointer check, which comparing a string from wasm is not.
  const [name, Data] = Object.entries(ARRAY_OF_DTYPE).find(([key]) => key === dtype) ?? ['', Uint8Array];
  return {
    dtype: name,
    shape,
    count: shape.reduce((a, b) => a * b, 1),
    start: address / Data.BYTES_PER_ELEMENT,
  };
}

/** Copies arguments in and results out along lists that the core gives once for each signature. */
export class Invoker {
  readonly #handle: Handle;
  readonly #bridge: Bridge;
  readonly #description: Description;
  readonly #arguments: Tree;
  readonly #results: Tree;
  readonly #leaves: unknown[] = [];
  readonly #targets: unknown[] = [];
  readonly #signatures: Signature[] = [];
  readonly #layouts = new Map<number, Layout>();
  #last: Signature | undefined;
  #base = 0;
  #isBusy = false;

  constructor(handle: Handle, description: Description) {
    this.#handle = handle;
    this.#bridge = handle.bridge;
    this.#description = description;
    this.#arguments = treeOf(description.inputLeaves);
    const first = description.positional ? this.#arguments.children[0] : this.#arguments;
    if (first) first.bareKey = description.bareKey;
    this.#results = treeOf(description.outputLeaves);
  }

  call(args: unknown[]): unknown {
    const bridge = this.#bridge;
    this.checkIdle();
    this.#isBusy = true;
    try {
      const signature = this.#write(args);
      const layout = this.#layoutAfter(signature, bridge.bound.run(this.#handle.id, signature.number));
      return readResults(this.#results, layout, bridge.heap);
    } finally {
      this.#isBusy = false;
    }
  }

  into(out: unknown, args: unknown[]): void {
    const bridge = this.#bridge;
    this.checkIdle();
    this.#isBusy = true;
    try {
      const signature = this.#write(args);
      if (!gather(this.#results, out, this.#targets)) {
        const paths = nest.paths(this.#description.outputLeaves).join(', ');
        throw new ReflexarcError('structure', `into: expected a nest of typed arrays at ${paths}`);
      }
      unwrapTargets(this.#targets);
      const layout = this.#layoutAfter(signature, bridge.bound.compute(this.#handle.id, signature.number));
      checkTargets(this.#targets, layout, this.#pathOf);
      bridge.bound.commit(this.#handle.id);
      fillTargets(this.#targets, layout, bridge.heap);
    } finally {
      this.#isBusy = false;
    }
  }

  /** A getter in an argument, or an initializer, runs in the middle of a call, and must not disturb it. */
  checkIdle(): void {
    if (!this.#isBusy) return;
    const name = this.#description.name || 'a callable';
    throw new ReflexarcError('structure', `${name} cannot be called, reset or disposed during its own call`);
  }

  readonly #pathOf = (leaf: number) =>
    `into: ${nest.paths({ out: this.#description.outputLeaves })[leaf] ?? ''}`;

  #write(args: unknown[]): Signature {
    const last = this.#last;
    const whole = this.#description.positional ? args : args.length === 1 ? args[0] : undefined;
    if (last && this.#handle.id !== 0 && gather(this.#arguments, whole, this.#leaves)) {
      this.#bridge.refresh();
      if (this.#fits(last)) return last;
      for (const signature of this.#signatures) {
        if (signature !== last && this.#fits(signature)) return (this.#last = signature);
      }
    }
    return (this.#last = this.#prepare(args));
  }

  #fits({ inputs }: Signature): boolean {
    const { heap } = this.#bridge;
    for (let i = 0; i < inputs.length; i++) {
      const input = inputs[i];
      const leaf = this.#leaves[i];
      if (!input) {
        if (leaf !== undefined) return false;
        continue;
      }
      const all = (input.dtype === 'float32' ? heap.float32 : heap[input.dtype]) as TypedArray;
      if (!writeInput(input, all, leaf)) return false;
    }
    // A getter that made memory grow has left the writes in a detached view.
    return (heap.float32 as TypedArray).length > 0;
  }

  #prepare(args: unknown[]): Signature {
    const plain = this.#description.positional
      ? withPlainObjects(this.#arguments, args)
      : args.map((argument) => withPlainObjects(this.#arguments, argument));
    const { signature, base, inputs } = this.#bridge.call('prepare', this.#handle, plain) as Prepared;
    for (const known of this.#signatures.flatMap((other) => other.inputs)) {
      if (known) known.start += place(known, base - this.#base).start;
    }
    this.#base = base;
    const { accepts } = this.#description;
    return (this.#signatures[signature] = {
      number: signature,
      inputs: inputs.map(
        (input, i) =>
          input && {
            ...place(input, base + input.offset),
            takesFlat: input.takesFlat,
            accepts: accepts[i] ?? [],
          },
      ),
      layoutId: 0,
      layout: [],
    });
  }

  #layoutAfter(signature: Signature, layoutId: number): Layout {
    if (layoutId === 0) throw this.#bridge.takeError();
    if (layoutId !== signature.layoutId) {
      signature.layout = this.#layouts.get(layoutId) ?? this.#describeResults(layoutId);
      signature.layoutId = layoutId;
    }
    this.#bridge.refresh();
    return signature.layout;
  }

  #describeResults(layoutId: number): Layout {
    const results = this.#bridge.call('describeResults', this.#handle) as (
      (Placed & { address: number }) | null
    )[];
    const layout = results.map((result) => result && place(result, result.address));
    // Every result of this layout shares its shape.
    for (const output of layout) Object.freeze(output?.shape);
    if (this.#layouts.size >= MOST_LAYOUTS) this.#layouts.clear();
    this.#layouts.set(layoutId, layout);
    return layout;
  }
}
