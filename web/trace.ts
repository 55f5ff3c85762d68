import { isScalar, isShapedData, isTypedArray } from './arrays.js';
import { type Bridge, MAX_NESTING } from './bridge.js';
import type { Callable, CallableOptions } from './callable.js';
import { ReflexarcError } from './errors.js';
import type { Spec } from './spec.js';
import type { Dtype, Shape, TensorLike } from './tensor.js';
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

/** @internal */
export function trace(bridge: Bridge, build: unknown, options: TraceOptions<unknown> | undefined): Callable {
  const inputSpec = options?.inputSpec;
  if (inputSpec !== undefined) {
    return bridge.call(
      'trace',
      build,
      Array.isArray(inputSpec) ? inputSpec : [inputSpec],
      options,
      true,
    ) as Callable;
  }
  bridge.refresh();
  if (typeof build !== 'function') throw new ReflexarcError('structure', 'trace: expected a function');
  const byForm = new Map<string, Callable>();
  const bySpecs = new Map<string, Callable>();
  let last: Callable | undefined;
  let isDisposed = false;

  function callableFor(args: unknown[]): Callable {
    if (isDisposed) throw new ReflexarcError('closed', 'the callable was disposed');
    const form = formOf(args, 0);
    last = byForm.get(form);
    if (last) return last;
    const specs = bridge.call('specsOfArguments', args);
    const signature = JSON.stringify(specs);
    last =
      bySpecs.get(signature) ?? (bridge.call('trace', build, specs, options, bySpecs.size === 0) as Callable);
    bySpecs.set(signature, last);
    byForm.set(form, last);
    return last;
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
      for (const callable of bySpecs.values()) callable.dispose();
    },
  };
  const traced = (...args: unknown[]) => callableFor(args)(...args);
  return Object.defineProperties(traced, Object.getOwnPropertyDescriptors(members)) as Callable;
}
