import { type Input, writeInput } from '../call/inputs.js';
import { checkTargets, fillTargets, type Layout, readResults, unwrapTargets } from '../call/outputs.js';
import { type Tree, treeOf } from '../call/tree.js';
import type { TypedArray } from '../tensor.js';
import type { CompiledFile } from './file.js';
import { gatherAll } from './nests.js';
import { checkedTensor, countOf, fail, filled, shapeText } from './tensors.js';

/** No layout of a file has this number. */
const NO_CALL = 2 ** 31;
const INTO = { name: 'into' };
const pathOf = (leaf: number) => `into: result ${leaf}`;

/** @internal Copies arguments in and results out. */
export class Caller {
  readonly #arguments: Tree;
  readonly #results: Tree;
  readonly #file: CompiledFile;
  readonly #leaves: unknown[] = [];
  readonly #targets: unknown[] = [];
  /** Where the inputs go while their shapes stay the same. */
  #inputs: (Input | null)[] | undefined;
  #layoutId = 0;
  #layout: Layout = [];
  #isBusy = false;

  constructor(file: CompiledFile) {
    const { description } = (this.#file = file);
    this.#arguments = treeOf(description.arguments);
    this.#results = treeOf(description.results);
    const first = description.positional ? this.#arguments.children[0] : this.#arguments;
    if (first) first.bareKey = description.bareKey;
  }

  call(args: unknown[]): unknown {
    this.write(args);
    return readResults(this.#results, this.#layoutAfter(this.#file.exports.run()), this.#file.heap);
  }

  into(out: unknown, args: unknown[]): void {
    const { exports } = this.#file;
    this.write(args, out ?? null);
    const layout = this.#layoutAfter(exports.compute());
    checkTargets(this.#targets, layout, pathOf);
    exports.commit();
    fillTargets(this.#targets, layout, this.#file.heap);
  }

  /** Copies a made-up call in and out, computing nothing, so that the engine has compiled that code. */
  rehearse(): void {
    const { description, heap } = this.#file;
    const sample = description.inputs.map(({ dtype, shape: declared }) => {
      const shape = declared.map((size) => size ?? 1);
      return { dtype, shape, count: countOf(shape), start: 0 };
    });
    try {
      const whole = readResults(this.#arguments, sample, heap);
      const args = description.positional ? (whole as unknown[]) : [whole];
      this.write(args);
      const layout = this.#layoutAfter(NO_CALL);
      this.write(args, readResults(this.#results, layout, this.#file.heap));
      checkTargets(this.#targets, layout, pathOf);
      fillTargets(this.#targets, layout, this.#file.heap);
    } catch {
      // Those sizes were not compiled, or a result is a plain number. Most of the code has run by then.
    }
  }

  /** A getter in an argument runs in the middle of a call, and must not disturb it. */
  checkIdle(): void {
    if (this.#isBusy) fail('structure', this.#file.description, 'it cannot be used during its own call');
  }

  write(args: unknown[], out?: unknown): void {
    const { description } = this.#file;
    this.checkIdle();
    this.#isBusy = true;
    try {
      if (out !== undefined) {
        gatherAll(this.#results, out, this.#targets, INTO);
        unwrapTargets(this.#targets);
      }
      const whole = description.positional ? args : args.length === 0 && this.#arguments.keys ? {} : args[0];
      if (!description.positional && args.length > 1) fail('structure', description, 'expected one argument');
      gatherAll(this.#arguments, whole, this.#leaves, description);
      if (!this.#writeAsBefore()) this.#writeAfresh();
    } finally {
      this.#isBusy = false;
    }
  }

  #writeAsBefore(): boolean {
    const inputs = this.#inputs;
    if (!inputs) return false;
    const { heap } = this.#file;
    for (let i = 0; i < inputs.length; i++) {
      const input = inputs[i];
      const leaf = this.#leaves[i];
      const all = (input?.dtype === 'float32' ? heap.float32 : heap[input?.dtype ?? 'bool']) as TypedArray;
      if (input ? !writeInput(input, all, leaf) : leaf !== undefined) return false;
    }
    return true;
  }

  #writeAfresh(): void {
    const file = this.#file;
    const { inputs, allowInputDowncast } = file.description;
    const tensors = inputs.map((declared, i) => {
      const leaf = this.#leaves[i] ?? null;
      if (leaf !== null) return checkedTensor(leaf, declared, allowInputDowncast);
      return declared.optional ? undefined : fail('structure', declared, 'it is missing');
    });
    this.#inputs = undefined;
    tensors.forEach((tensor, i) => file.setShape(i, tensor?.shape));
    const outcome = file.exports.bind();
    const given = (outcome < 0 ? inputs : []).map(({ name, shape }, i) =>
      tensors[i]
        ? `${name} is ${shapeText(shape)}, got ${shapeText(tensors[i].shape)}`
        : `${name} is left out`,
    );
    file.check(outcome, ` (${given.join('; ')})`);
    this.#inputs = inputs.map(({ dtype, shape, accepts }, i) => {
      const tensor = tensors[i];
      if (!tensor) return null;
      const place = file.placeOf(i, dtype);
      file.write(place, tensor.data);
      const fills = String(filled(shape, place.count)) === String(place.shape);
      return { ...place, takesFlat: fills, accepts };
    });
  }

  #layoutAfter(outcome: number): Layout {
    if (outcome === this.#layoutId) return this.#layout;
    const file = this.#file;
    const { inputs, states, outputs } = file.description;
    this.#layoutId = file.check(outcome);
    let record = inputs.length + states.length;
    this.#layout = outputs.map((dtype) => dtype && file.placeOf(record++, dtype));
    // Every result of this layout shares its shape.
    for (const output of this.#layout) Object.freeze(output?.shape);
    return this.#layout;
  }
}
