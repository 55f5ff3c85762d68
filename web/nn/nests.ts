// How the types of a network's inputs and outputs flow into `forward` and into its callables.
import type { Callable, CallableOptions, StatefulCallable } from '../callable.js';
import type { Spec } from '../spec.js';
import type { DataOf, Dtype, Ranked, Result, Shape, Tensor, TensorLike, Untyped } from '../tensor.js';
import type { Operand, Value } from '../value.js';
import type { Distribution } from './distributions.js';

/** Specs, symbolic values and variables all have this form; tensors have it too, so they are told first. */
type Typed<D extends Dtype = Dtype, S extends Shape = Shape> = Spec<D, S>;

/** A nest of specs. */
export type Specs = Untyped;

/** A nest of which nothing is known takes anything, and what it gives is unchecked. */
type Unless<N, Unknown, Known> = unknown extends N ? Unknown : Known;

/** What `forward` takes for a nest of specs, values or tensors. */
export type Operands<N> = Unless<
  N,
  unknown,
  N extends readonly []
    ? N
    : N extends Typed | TensorLike
      ? Operand
      : N extends Distribution
        ? N
        : { readonly [Key in keyof N]: Operands<N[Key]> }
>;

/** What `forward` gives for it. Specs leave out the batch axis, so all that is known is that there is one. */
export type Symbolic<N> = Unless<
  N,
  Untyped,
  N extends readonly []
    ? []
    : N extends Distribution
      ? N
      : N extends Typed<infer D>
        ? Value<D, Ranked>
        : N extends TensorLike
          ? Value<Dtype, Ranked>
          : { -readonly [Key in keyof N]: Symbolic<N[Key]> }
>;

/** What `forward` gives. A subclass may return any pair without saying that it is a tuple. */
export type Stepped<Out, State> = Unless<Out, Untyped, [Symbolic<Out>, Symbolic<State>]>;

/** What a call takes for it. */
export type Given<N> = Unless<
  N,
  unknown,
  N extends TensorLike ? N : N extends Typed ? TensorLike : { readonly [Key in keyof N]: Given<N[Key]> }
>;

type Batched<D extends Dtype, S extends Shape> = Shape extends S ? Tensor<D> : Result<D, S>;

/** What a call gives for it. A distribution gives its parameters, or an action. */
export type Taken<N, IsAction = false> = Unless<
  N,
  Untyped,
  N extends Tensor | number | bigint | boolean
    ? N
    : N extends DataOf[Dtype]
      ? Tensor & { data: N }
      : N extends Distribution<infer Names>
        ? IsAction extends true
          ? Tensor
          : Record<Names, Tensor<'float32'>>
        : N extends Value<infer D, infer S>
          ? Batched<D, S>
          : N extends Typed<infer D>
            ? Tensor<D>
            : { -readonly [Key in keyof N]: Taken<N[Key], IsAction> }
>;

export interface NetworkCallableOptions<Name extends string = string> extends CallableOptions {
  /** `'explicit'` makes it `(input, state) => [output, nextState]`. */
  state?: 'managed' | 'explicit' | undefined;
  /** Computes only these outputs. */
  pick?: readonly Name[] | undefined;
  /** Turns distributions into actions. */
  action?: 'mode' | 'sample' | undefined;
}

interface Forward {
  forward(...args: never[]): unknown;
}

/** The declared nest, or else the one that a subclass's `forward` shows. */
type Or<Declared, Shown> = unknown extends Declared ? Shown : Declared;
type Shown<N extends Forward> =
  ReturnType<N['forward']> extends readonly [infer Out, infer State] ? [Out, State] : [unknown, unknown];

/** An unannotated pattern such as `{ obs }` has no type to read. */
type InputOf<N extends Forward> = [Parameters<N['forward']>] extends [never]
  ? unknown
  : Parameters<N['forward']>[0];

/** `[input, output, state]` of a network or a layer. */
export type NestsOf<N extends Forward> = N extends { nests?: [infer In, infer Out, infer State] }
  ? [
      Or<In, InputOf<N>>,
      Or<Out, [State] extends [never] ? ReturnType<N['forward']> : Shown<N>[0]>,
      [State] extends [never] ? [] : Or<State, Shown<N>[1]>,
    ]
  : never;

export type OutputName<N extends Forward> = unknown extends NestsOf<N>[1]
  ? string
  : keyof NestsOf<N>[1] & string;

type Picked<Out, Options> = Options extends { pick: readonly (infer Name extends string)[] }
  ? { [Key in Name]: Key extends keyof Out ? Out[Key] : unknown }
  : Out;

type Output<Out, Options> = Taken<Picked<Out, Options>, Options extends { action: string } ? true : false>;

export type CallableOf<N extends Forward, Options = object> =
  NestsOf<N> extends [infer In, infer Out, infer State]
    ? Options extends { state: 'explicit' }
      ? Callable<[input: Given<In>, state: Given<State>], [Output<Out, Options>, Taken<State>]>
      : StatefulCallable<[input: Given<In>], Output<Out, Options>, Taken<State>>
    : never;
