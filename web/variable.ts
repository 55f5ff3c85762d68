import { asResult } from './arrays.js';
import { attach, bridgeOf, type Handle } from './bridge.js';
import type { CoreCall } from './core-calls.js';
import { describeAs, refuseArithmetic } from './describe.js';
import type { Spec } from './spec.js';
import type { Dtype, Result, Shape, Tensor, TensorLike } from './tensor.js';
import type { Operand, Value } from './value.js';

export interface VariableOptions<D extends Dtype = Dtype, S extends Shape = Shape> {
  name?: string;
  dtype?: D;
  /** Gives flat data its shape, or is filled with a scalar. */
  shape?: S;
  /** Whether gradients without `wrt` include it. True for floats unless set. */
  trainable?: boolean;
  /** A value, or a function from the new variable to one. */
  defaultUpdate?: Operand | ((variable: Variable) => Operand);
}

/** A tensor of fixed shape and dtype that lives between calls. */
export class Variable<D extends Dtype = Dtype, S extends Shape = Shape> {
  /** @internal What a browser's console shows, since it runs no code to describe an object. */
  readonly is: string;
  #spec: Spec<D, S> | undefined;

  static {
    describeAs(
      this.prototype,
      () => 'Variable',
      (variable) => variable.is + (variable.trainable ? '' : ', not trainable'),
    );
    refuseArithmetic(this.prototype);
  }

  /** @internal */
  constructor(handle: Handle, is: string) {
    attach(this, handle);
    this.is = is;
  }

  get name(): string {
    return this.#call('variableName') as string;
  }

  get dtype(): D {
    return this.#type().dtype;
  }

  get shape(): S {
    return this.#type().shape;
  }

  get trainable(): boolean {
    return this.#call('variableTrainable') as boolean;
  }

  set trainable(trainable: boolean) {
    this.#call('variableTrainable', trainable);
  }

  /** Applied after each call of the callables, made from now on, that read this variable. */
  get defaultUpdate(): Value<D, S> | undefined {
    return (this.#call('defaultUpdate') as Value<D, S> | null) ?? undefined;
  }

  set defaultUpdate(update: Operand | null | undefined) {
    this.#call('setDefaultUpdate', update);
  }

  /** A copy of the present value. */
  get(): Result<D, S> {
    return asResult(this.#call('variableGet') as Tensor) as Result<D, S>;
  }

  /** Every callable sees the new value at its next call. */
  set(value: TensorLike): void {
    this.#call('variableSet', value);
  }

  /** A snapshot: it sees the writes that it depends on, and no others. */
  read(): Value<D, S> {
    return this.#access('read');
  }

  /** Gives the new value, and runs only if an output or update depends on that. */
  assign(value: Operand): Value<D, S> {
    return this.#access('assign', value);
  }

  assignAdd(value: Operand): Value<D, S> {
    return this.#access('assignAdd', value);
  }

  assignSub(value: Operand): Value<D, S> {
    return this.#access('assignSub', value);
  }

  /** The last axis of `indices` addresses the variable's leading axes. Repeated indices add up. */
  scatterNdAdd(indices: Operand, updates: Operand): Value<D, S> {
    return this.#access('scatterNdAdd', indices, updates);
  }

  /** Of repeated indices, the last wins. */
  scatterNdUpdate(indices: Operand, updates: Operand): Value<D, S> {
    return this.#access('scatterNdUpdate', indices, updates);
  }

  #call(name: CoreCall, ...args: unknown[]): unknown {
    return bridgeOf(this).call(name, this, ...args);
  }

  #access(method: string, ...operands: Operand[]): Value<D, S> {
    return this.#call('variableAccess', method, ...operands) as Value<D, S>;
  }

  #type(): Spec<D, S> {
    this.#spec ??= this.#call('typeOf') as Spec<D, S>;
    Object.freeze(this.#spec.shape);
    return this.#spec;
  }
}
