// What `console.log` and `String` say about the library's objects.
import { ReflexarcError } from './errors.js';
import { nest } from './nest.js';
import type { Spec } from './spec.js';

/** As in `float32[?, 3]`. */
export function typeText({ dtype, shape }: Spec): string {
  const sizes = shape as Spec['shape'] | null;
  return sizes ? `${dtype}[${sizes.map((size) => size ?? '?').join(', ')}]` : dtype;
}

/** As in `{ obs: float32[3] }`. */
export function nestText(specs: unknown): string {
  const texts = nest.map(specs, (spec: unknown) => (spec ? typeText(spec as Spec) : 'null'));
  return JSON.stringify(texts, null, 1)
    .replace(/\s*\n\s*/g, ' ')
    .replaceAll('"', '');
}

/** Makes `String(object)` and Node's `console.log` say `kind` and what `about` gives, or why it cannot. */
export function describeAs<T extends object>(
  target: T,
  kind: (object: T) => string,
  about: (object: T) => string,
): void {
  function value(this: T): string {
    try {
      return `${kind(this)} ${about(this)}`.trim();
    } catch (error) {
      return `${kind(this)} (${(error as Error).message})`;
    }
  }
  const property = { value, writable: true, configurable: true };
  Object.defineProperties(target, {
    toString: property,
    [Symbol.for('nodejs.util.inspect.custom')]: property,
  });
}

/** A function that calls `invoker`, and says what it is. */
export function describedCallable(invoker: {
  call(args: unknown[]): unknown;
}): (...args: unknown[]) => unknown {
  // A browser's console prints a function's source, in which minifying keeps only a method's name.
  const callable = {
    Callable(...args: unknown[]) {
      return invoker.call(args);
    },
  }.Callable;
  describeAs(
    callable as typeof callable & { inputSpec?: unknown; outputSpec?: unknown },
    ({ name }) => `Callable ${name}`.trim(),
    ({ inputSpec, outputSpec }) =>
      inputSpec ? `${nestText(inputSpec)} => ${nestText(outputSpec)}` : '(not traced yet)',
  );
  return callable;
}

/** Makes `0.5 * object` and `object > 0` throw, where they would give NaN and false. */
export function refuseArithmetic(prototype: { toString(): string }): void {
  Object.defineProperty(prototype, Symbol.toPrimitive, {
    value(this: typeof prototype, hint: string): string {
      if (hint !== 'number') return this.toString();
      throw new ReflexarcError(
        'structure',
        `${this.toString()} is symbolic, so JavaScript cannot compute with it: use ops.mul, ops.gt and the like`,
      );
    },
  });
}
