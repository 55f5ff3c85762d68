import { isScalar, isShapedData, isTypedArray, tagOf } from './arrays.js';
import { type Bridge, findBridge, MAX_NESTING } from './bridge.js';
import type { Callable, CallableOptions } from './callable.js';
import { describedCallable } from './describe.js';
import { origins } from './compile.js';
import { ReflexarcError } from './errors.js';
import type { Spec } from './spec.js';
import type { Dtype, Shape, TensorLike } from './tensor.js';
import { Traces } from './traces.js';
import type { Value } from './value.js';

export interface TraceOptions<N = undefined> extends CallableOptions {
  /** Declares the arguments as `inputs` would, so that one trace serves every call. */
  inputSpec?: N;
}

/** The symbolic values that stand for a nest of specs. */
export type ValuesOf<N> =
  N extends Spec<infer D, infer S>
    ? Value<D, S>
    : N extends { shape: Shape }
      ? Value<'float32', N['shape']>
      : { -readonly [Key in keyof N]: ValuesOf<N[Key]> };

/** What a call takes where a traced function takes these values. */
export type TensorsOf<N> =
  N extends Value<Dtype> ? TensorLike : { readonly [Key in keyof N]: TensorsOf<N[Key]> };

/** Equal for arguments of the same form, which the core would give the same specs. */
function formOf(value: unknown, depth: number): string {
  if (typeof value !== 'object' || value === null || depth > MAX_NESTING) return typeof value;
  if (isTypedArray(value)) return value[Symbol.toStringTag] + String(value.length);
  if (isShapedData(value))
    return `<${String(value.dtype)} ${value.shape.join()} ${formOf(value.data, depth + 1)}>`;
  if (Array.isArray(value) && depth > 0 && value.every(isScalar))
    return `${typeof value[0]}*${String(value.length)}`;
  const parts = Object.entries(value).map(([key, item]) => JSON.stringify(key) + formOf(item, depth + 1));
  return Array.isArray(value) ? `[${parts.join()}]` : `{${parts.join()}}`;
}

/** `value` with a plain object for each instance of a user's class. */
function withOwnFields(value: unknown, depth: number): unknown {
  if (depth > MAX_NESTING || isShapedData(value) || findBridge(value)) return value;
  if (Array.isArray(value)) return value.map((item) => withOwnFields(item, depth + 1));
  if (tagOf(value) !== 'Object') return value;
  return Object.fromEntries(
    Object.entries(value as object).map(([key, item]) => [key, withOwnFields(item, depth + 1)]),
  );
}

/** @internal */
export function trace(bridge: Bridge, build: unknown, options: TraceOptions<unknown> | undefined): Callable {
  const inputSpec = options?.inputSpec;
  if (inputSpec !== undefined) {
    const declared = bridge.call(
      'trace',
      build,
      Array.isArray(inputSpec) ? inputSpec : [inputSpec],
      options,
      true,
    ) as Callable;
    if (Array.isArray(inputSpec)) origins.set(declared, { arity: inputSpec.length });
    return declared;
  }
  bridge.refresh();
  if (typeof build !== 'function') throw new ReflexarcError('structure', 'trace: expected a function');
  const traces = new Traces();
  let last: Callable | undefined;
  let isDisposed = false;

  function callableFor(args: unknown[]): Callable {
    if (isDisposed) throw new ReflexarcError('closed', 'the callable was disposed');
    const form = formOf(args, 0);
    const known = traces.find(form);
    if (known) return (last = known);
    const specs = bridge.call('specsOfArguments', withOwnFields(args, 0));
    return (last = traces.add(
      form,
      specs,
      () => bridge.call('trace', build, specs, options, !last) as Callable,
    ));
  }

  const members = {
    name: options?.name ?? '',
    get inputSpec() {
      return last?.inputSpec;
    },
    get outputSpec() {
      return last?.outputSpec;
    },
    get profile() {
      return last?.profile;
    },
    into: (out: never, ...args: unknown[]) => callableFor(args).into(out, ...args),
    prepare(...args: unknown[]) {
      callableFor(args).prepare(...args);
    },
    dispose() {
      isDisposed = true;
      traces.dispose();
    },
  };
  const traced = describedCallable({ call: (args) => callableFor(args)(...args) });
  origins.set(traced, { arity: build.length, tracedFor: callableFor });
  return Object.defineProperties(traced, Object.getOwnPropertyDescriptors(members)) as Callable;
}
