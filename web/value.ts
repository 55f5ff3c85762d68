import { isPlainObject, isTypedArray } from './arrays.js';
import { attach, Bridge, bridgeOf, findBridge, Handle, toCore } from './bridge.js';
import { describeAs, refuseArithmetic, typeText } from './describe.js';
import { ReflexarcError } from './errors.js';
import type { Spec } from './spec.js';
import type { Dtype, Shape, TensorLike } from './tensor.js';
import type { Variable } from './variable.js';

/** A symbolic value, a variable, which is read, or a constant. */
export type Operand = Value | Variable | TensorLike;

/** An operation on constants alone, which waits for the session that first uses it. */
interface Loose {
  name: string;
  args: unknown[];
  built: WeakMap<Bridge, unknown>;
}

/** A tensor that a callable will compute. */
export class Value<D extends Dtype = Dtype, S extends Shape = Shape> {
  /** @internal What a browser's console shows, since it runs no code to describe an object. */
  readonly is: string;
  readonly #origin: Handle | Loose;
  #spec: Spec<D, S> | undefined;

  static {
    describeAs(
      this.prototype,
      () => 'Value',
      (value) => (value.#spec ? typeText(value) : value.is),
    );
    refuseArithmetic(this.prototype);
  }

  /** @internal */
  constructor(origin: Handle | Loose, is: string) {
    this.#origin = origin;
    if (origin instanceof Handle) attach(this, origin);
    this.is = is;
  }

  get dtype(): D {
    return this.#type().dtype;
  }

  /** `null` stands for a size that only a call decides. */
  get shape(): S {
    return this.#type().shape;
  }

  /** @internal */
  [toCore](bridge: Bridge): unknown {
    const origin = this.#origin;
    if (origin instanceof Handle) return origin;
    if (!origin.built.has(bridge)) {
      // It is this value's own, and outlives a network that happens to use it first.
      const built = bridge.collectingValues([], () =>
        bridge.call('looseOp', origin.name, origin.args),
      ) as Value<D, S>;
      origin.built.set(bridge, built);
      this.#spec ??= built.#type();
    }
    return origin.built.get(bridge);
  }

  #type(): Spec<D, S> {
    if (this.#spec) return this.#spec;
    if (!(this.#origin instanceof Handle)) throw withoutSession(this.#origin.name);
    this.#spec = bridgeOf(this).call('typeOf', this) as Spec<D, S>;
    Object.freeze(this.#spec.shape);
    return this.#spec;
  }
}

/** @internal */
export function withoutSession(name: string): ReflexarcError {
  return new ReflexarcError(
    'session',
    `${name}: no operand belongs to a session; add the option { session }`,
  );
}

/**
 * The session that some of these operands belong to.
 * @internal
 */
export function bridgeAmong(operands: unknown[], depth = 0): Bridge | undefined {
  for (const operand of operands) {
    if (typeof operand !== 'object' || operand === null) continue;
    const inner = Array.isArray(operand) ? operand : isPlainObject(operand) ? Object.values(operand) : [];
    const bridge = findBridge(operand) ?? (depth < 8 ? bridgeAmong(inner, depth + 1) : undefined);
    if (bridge) return bridge;
  }
  return depth === 0 ? Bridge.calling : undefined;
}

/** So that the caller may go on changing what it passed. */
function snapshot(operand: unknown, depth: number): unknown {
  // A detached array has a length of 0, and cannot be sliced.
  if (isTypedArray(operand) && operand.length > 0) return Uint8Array.prototype.slice.call(operand);
  if (depth > 16) return operand;
  if (Array.isArray(operand)) return operand.map((item) => snapshot(item, depth + 1));
  if (!isPlainObject(operand)) return operand;
  return Object.fromEntries(Object.entries(operand).map(([key, item]) => [key, snapshot(item, depth + 1)]));
}

/** @internal */
export function looseValue(name: string, args: unknown[]): Value {
  return new Value({ name, args: snapshot(args, 0) as unknown[], built: new WeakMap() }, `of ${name}`);
}
