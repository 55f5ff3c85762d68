import { asResult } from './arrays.js';
import { attach, type Handle } from './bridge.js';
import type { CoreCall } from './core-calls.js';
import { type Description, Invoker } from './call/invoker.js';
import { describedCallable } from './describe.js';
import { type Nest, walk } from './nest.js';
import type { Specs } from './nn/nests.js';
import type { Spec } from './spec.js';
import type { DataOf, Dtype, NestedArray, Result, Shape, Tensor, TensorLike } from './tensor.js';
import type { Operand, Value } from './value.js';
import type { Variable } from './variable.js';
import { warn } from './warn.js';

export interface CallableOptions {
  /** Applied together after the call; all see the old values. */
  updates?: readonly (readonly [Variable, Operand])[];
  /** Substituted at once in outputs and updates. */
  givens?: readonly (readonly [Value | Variable, Operand])[];
  /** The variables whose `defaultUpdate` is not applied; `true` for all. */
  noDefaultUpdates?: boolean | readonly Variable[];
  onUnusedInput?: 'raise' | 'warn' | 'ignore';
  /** Lets typed data narrow to the dtype of an input. */
  allowInputDowncast?: boolean;
  /** `false` lets a given have another shape or dtype. */
  rebuildStrict?: boolean;
  /** `false` refuses a graph that holds an assign. */
  acceptInplace?: boolean;
  mode?: 'fast-run' | 'fast-compile' | 'debug' | 'nan-guard';
  profile?: boolean;
  /** Shown in errors and in the profile. */
  name?: string;
}

export interface Profile {
  name: string;
  calls: number;
  /** How many plans were compiled, and how long that took. */
  compilations: number;
  compileMs: number;
  runMs: number;
  /** The steps of each plan that is still cached. */
  steps: { name: string; shape: number[]; calls: number; ms: number }[];
}

type Typed<D extends Dtype = Dtype, S extends Shape = Shape> = Value<D, S> | Variable<D, S> | Spec<D, S>;

/** What a call takes for a nest of values or specs. */
export type InputOf<N> = N extends Typed ? TensorLike : { readonly [Key in keyof N]: InputOf<N[Key]> };

/** An array is called positionally, and anything else with one argument. */
export type ArgumentsOf<N> = N extends readonly unknown[]
  ? { -readonly [I in keyof N]: InputOf<N[I]> }
  : [InputOf<N>];

/** What a call gives for a nest of operands or specs. */
export type ResultOf<N> = N extends null | undefined
  ? null
  : N extends Typed<infer D, infer S>
    ? Result<D, S>
    : N extends number | bigint | boolean
      ? Result<N extends number ? 'float32' : N extends bigint ? 'int64' : 'bool', []>
      : N extends readonly []
        ? []
        : N extends NestedArray | TensorLike
          ? Tensor
          : { -readonly [Key in keyof N]: ResultOf<N[Key]> };

/** The nest of typed arrays that `into` fills with these results. */
export type TargetsOf<R> =
  R extends Tensor<infer D>
    ? DataOf[D] | R
    : R extends number | bigint | boolean
      ? DataOf[Dtype]
      : R extends null
        ? null
        : { readonly [Key in keyof R]: TargetsOf<R[Key]> };

export interface Callable<Args extends unknown[] = unknown[], Out = unknown> {
  (...args: Args): Out;
  readonly inputSpec: Specs;
  /** `null` where an output is. */
  readonly outputSpec: Specs;
  /** Undefined unless the callable was made with `profile: true`. */
  readonly profile: Profile | undefined;
  /** Writes the results into the caller's typed arrays, allocating nothing, and gives `out` back. */
  into<Targets extends TargetsOf<Out>>(out: Targets, ...args: Args): Targets;
  /** Does the one-time work of a call with such arguments now, and changes nothing. */
  prepare(...args: Args): void;
  /** Frees the plans now, and not when the callable is collected. */
  dispose(): void;
}

/** A callable that keeps recurrent state between calls. */
export interface StatefulCallable<
  Args extends unknown[] = unknown[],
  Out = unknown,
  State = unknown,
> extends Callable<Args, Out> {
  /** Zeroes the state of the agents in these rows, or of all; after the latter the batch size may change. */
  reset(rows?: ArrayLike<number> | readonly boolean[]): void;
  /** Gives each new row the state of the old row that it names, or with -1 a fresh one. */
  reindex(rows: ArrayLike<number>): void;
  /** A copy of the state; `null` until a call has sized it. */
  get state(): State | null;
  set state(state: Nest<TensorLike> | State | null);
}

/** @internal */
export function callableOf(handle: Handle): StatefulCallable {
  const ask = (name: CoreCall, ...args: unknown[]) => handle.bridge.call(name, handle, ...args);
  const description = ask('describeCallable') as Description;
  description.warnings.forEach(warn);
  const invoker = new Invoker(handle, description);
  const callable = describedCallable(invoker);
  attach(callable, handle);
  const members = {
    name: description.name,
    inputSpec: description.inputSpec,
    outputSpec: description.outputSpec,
    get profile() {
      return ask('profile') ?? undefined;
    },
    get state() {
      const state = ask('state');
      return state === null ? null : walk([state], ([tensor]) => asResult(tensor as Tensor));
    },
    set state(state: unknown) {
      invoker.checkIdle();
      ask('setState', state);
    },
    into(out: unknown, ...args: unknown[]) {
      invoker.into(out, args);
      return out;
    },
    prepare(...args: unknown[]) {
      invoker.rehearse(args);
    },
    reindex(rows: unknown) {
      invoker.checkIdle();
      ask('reindex', rows);
    },
    reset(rows?: unknown) {
      invoker.checkIdle();
      ask('reset', rows);
    },
    dispose() {
      invoker.checkIdle();
      handle.release();
    },
  };
  return Object.defineProperties(callable, Object.getOwnPropertyDescriptors(members)) as StatefulCallable;
}
