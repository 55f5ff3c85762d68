import type { Callable } from './callable.js';
import { nest } from './nest.js';
import type { Spec } from './spec.js';

// Each callable has buffers of its own, so the larger the arguments, the fewer are kept.
const FEWEST_KEPT = 8;
const MOST_KEPT = 256;
const MOST_ELEMENTS = 2 ** 20;

interface Trace {
  callable: Callable;
  forms: string[];
  elements: number;
  lastUse: number;
}

/** The callables of one traced function. The one used longest ago makes room for a new one. */
export class Traces {
  readonly #byForm = new Map<string, Trace>();
  readonly #bySpecs = new Map<string, Trace>();
  #elements = 0;
  #uses = 0;

  find(form: string): Callable | undefined {
    const trace = this.#byForm.get(form);
    if (trace) trace.lastUse = ++this.#uses;
    return trace?.callable;
  }

  /** Arguments of several forms may have the same specs, and then `make` is not needed. */
  add(form: string, specs: unknown, make: () => Callable): Callable {
    const key = JSON.stringify(specs);
    let trace = this.#bySpecs.get(key);
    if (!trace) {
      const counts = (nest.flatten(specs) as Spec[]).map(({ shape }) =>
        shape.reduce<number>((count, size) => count * (size ?? 1), 1),
      );
      trace = {
        callable: make(),
        forms: [],
        elements: counts.reduce((sum, count) => sum + count, 0),
        lastUse: 0,
      };
      this.#bySpecs.set(key, trace);
      this.#elements += trace.elements;
    }
    trace.forms.push(form);
    trace.lastUse = ++this.#uses;
    this.#byForm.set(form, trace);
    while (this.#bySpecs.size > (this.#elements > MOST_ELEMENTS ? FEWEST_KEPT : MOST_KEPT))
      this.#dropOldest();
    return trace.callable;
  }

  dispose(): void {
    for (const { callable } of this.#bySpecs.values()) callable.dispose();
  }

  #dropOldest(): void {
    const [key, trace] = [...this.#bySpecs].reduce((a, b) => (a[1].lastUse < b[1].lastUse ? a : b));
    trace.callable.dispose();
    this.#bySpecs.delete(key);
    for (const form of trace.forms) this.#byForm.delete(form);
    this.#elements -= trace.elements;
  }
}
