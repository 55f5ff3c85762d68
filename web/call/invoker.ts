import type { Bridge, Handle } from '../bridge.js';
import { ReflexarcError } from '../errors.js';
import { nest } from '../nest.js';
import {
  checkTargets,
  fillTargets,
  type Layout,
  readResults,
  unwrapTargets,
  updateLayout,
} from './outputs.js';
import { type Accepted, Signature } from './signature.js';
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
  isNullResult: boolean[];
  warnings: string[];
}

/** Copies arguments in and results out along lists that the core gives once for each signature. */
export class Invoker {
  readonly #handle: Handle;
  readonly #bridge: Bridge;
  readonly #description: Description;
  readonly #arguments: Tree;
  readonly #results: Tree;
  readonly #layout: Layout;
  readonly #leaves: unknown[] = [];
  readonly #targets: unknown[] = [];
  readonly #signatures: (Signature | undefined)[] = [];
  #layoutId = 0;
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
    this.#layout = description.isNullResult.map((isNull) =>
      isNull ? null : { dtype: '', shape: [], count: 1, start: 0 },
    );
  }

  call(args: unknown[]): unknown {
    const bridge = this.#bridge;
    this.checkIdle();
    this.#isBusy = true;
    try {
      const signature = this.#write(args);
      const layout = this.#layoutAfter(
        bridge.bound._runCall(this.#handle.id, signature.number, signature.rows),
      );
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
      const layout = this.#layoutAfter(
        bridge.bound._computeCall(this.#handle.id, signature.number, signature.rows),
      );
      checkTargets(this.#targets, layout, this.#pathOf);
      bridge.bound._commitCall(this.#handle.id);
      fillTargets(this.#targets, layout, bridge.heap);
    } finally {
      this.#isBusy = false;
    }
  }

  /** Goes every way that such a call would, so that the engine has compiled those too. */
  rehearse(args: unknown[]): void {
    const bridge = this.#bridge;
    this.checkIdle();
    this.#isBusy = true;
    try {
      this.#write(args);
      const signature = this.#write(args);
      const layout = this.#layoutAfter(
        bridge.bound._rehearseCall(this.#handle.id, signature.number, signature.rows),
      );
      readResults(this.#results, layout, bridge.heap);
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
      const { heap } = this.#bridge;
      if (last.write(this.#leaves, heap)) return last;
      for (const signature of this.#signatures) {
        if (signature !== last && signature?.write(this.#leaves, heap)) return (this.#last = signature);
      }
    }
    return (this.#last = this.#accept(args));
  }

  #accept(args: unknown[]): Signature {
    const plain = this.#description.positional
      ? withPlainObjects(this.#arguments, args)
      : args.map((argument) => withPlainObjects(this.#arguments, argument));
    const accepted = this.#bridge.call('accept', this.#handle, plain) as Accepted;
    if (accepted.base !== this.#base) for (const known of this.#signatures) known?.moveTo(accepted.base);
    this.#base = accepted.base;
    return (this.#signatures[accepted.signature] = new Signature(accepted, this.#description.accepts));
  }

  #layoutAfter(layoutId: number): Layout {
    const bridge = this.#bridge;
    if (layoutId === 0) {
      // The core frees its signatures when memory runs out.
      this.#signatures.length = 0;
      this.#last = undefined;
      throw bridge.takeError();
    }
    bridge.refresh();
    if (layoutId !== this.#layoutId) {
      const table = bridge.bound._resultTable(this.#handle.id) / Int32Array.BYTES_PER_ELEMENT;
      updateLayout(this.#layout, bridge.heap.int32 as Int32Array, table);
      this.#layoutId = layoutId;
    }
    return this.#layout;
  }
}
