import type { Nest } from './nest.js';
import type { Dtype, TensorLike, Untyped } from './tensor.js';
import { bridgeAmong, type Operand, type Value, withoutSession } from './value.js';
import type { Variable } from './variable.js';

/** A nest of operands as a step sees it, or gives it back: values of the same dtypes. */
type Symbolic<N> = unknown extends N
  ? Untyped
  : N extends null | undefined
    ? null
    : N extends Value<infer D> | Variable<infer D>
      ? Value<D extends Dtype ? D : never>
      : N extends
            | number
            | bigint
            | boolean
            | ArrayBufferView
            | readonly number[]
            | { shape: unknown; data: unknown }
        ? Value
        : { -readonly [Key in keyof N]: Symbolic<N[Key]> };

type Operands = Nest<Operand | TensorLike> | null;

/** A step runs once, now, whatever the count of trips. It may read variables, but not assign them. */
export interface LoopOps {
  /** Steps along the first axis of `xs`. Gives the last carry, and the `y` of each step stacked. */
  scan<const Carry extends Operands, const Xs extends Operands, const Y>(
    step: (carry: Symbolic<Carry>, x: Symbolic<Xs>) => readonly [Operands, Y],
    initial: Carry,
    xs: Xs,
  ): [Symbolic<Carry>, Symbolic<Y>];
  /** Steps while `go` gives true, and gives the last carry. */
  whileLoop<const Carry extends Operands>(
    go: (carry: Symbolic<Carry>) => Operand,
    step: (carry: Symbolic<Carry>) => Operands,
    initial: Carry,
  ): Symbolic<Carry>;
  /** Makes a function of one example into one over a leading axis of all its arguments. */
  vmap<Args extends unknown[] = Value[], Out = Value>(
    perExample: (...args: Args) => Out,
  ): (...args: { [I in keyof Args]: Operands }) => Symbolic<Out>;
}

function record(name: 'scan' | 'whileLoop' | 'vmap', operands: unknown[], args: unknown[]): unknown {
  const bridge = bridgeAmong(operands);
  if (!bridge) throw withoutSession(name);
  return bridge.call(name, ...args);
}

/** @internal */
export const loopOps = {
  scan: (step: unknown, initial: unknown, xs: unknown) => record('scan', [initial, xs], [step, initial, xs]),
  whileLoop: (go: unknown, step: unknown, initial: unknown) =>
    record('whileLoop', [initial], [go, step, initial]),
  vmap:
    (perExample: unknown) =>
    (...args: unknown[]) =>
      record('vmap', args, [perExample, args]),
};
