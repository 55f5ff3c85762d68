// `reflexarc/run`: loads and calls what `session.compile` wrote.
import { bytesOf, tagOf } from './arrays.js';
import type { TargetsOf } from './callable.js';
import { messageOf, ReflexarcError } from './errors.js';
import type { Nest } from './nest.js';
import { Caller } from './run/caller.js';
import { isCut } from './run/description.js';
import { type CompiledFile, startFile } from './run/file.js';
import { readState, reindexState, resetState, writeState } from './run/state.js';
import type { Spec } from './spec.js';
import type { Tensor, TensorLike, Untyped, UntypedTensor } from './tensor.js';
import { compileSource, isLocation, isModule, refusal, type WasmSource } from './wasm-source.js';

export { type ErrorCode, ReflexarcError } from './errors.js';
export type { Dtype, Scalar, Tensor, TensorLike } from './tensor.js';
export type { Spec, WasmSource };

/** A compiled callable. Each has its own memory, state and variables. */
export interface CompiledModel<
  Args extends unknown[] = [Record<string, TensorLike> | TensorLike],
  Out = Record<string, Tensor>,
  State = unknown,
> {
  (...args: Args): Out;
  readonly inputSpec: Nest<Spec>;
  readonly outputSpec: Nest<Spec | null>;
  /** That of the network it was made from. */
  readonly metadata: Readonly<Record<string, unknown>>;
  /** Writes the results into the caller's typed arrays, allocating nothing, and gives `out` back. */
  into<Targets extends TargetsOf<Out>>(out: Targets, ...args: Args): Targets;
  /** Makes room for a call with such arguments and runs its code, changing nothing. */
  prepare(...args: Args): void;
  /** Starts afresh the state of the agents in these rows, or of all; after the latter the batch size may change. */
  reset(rows?: ArrayLike<number> | readonly boolean[]): void;
  /** Rearranges the state: each entry is the old row to keep, or -1 for a fresh agent. */
  reindex(rows: ArrayLike<number>): void;
  /** A copy of the state; `null` until a call has sized it. */
  get state(): State | null;
  set state(state: Nest<TensorLike> | State | null);
}

/** An array of arguments is called positionally; any other type is the one argument. */
type ArgumentsOf<In> = In extends readonly unknown[] ? [...In] : [In];

export interface LoadSyncOptions {
  /** Makes sampling repeatable: it draws what a session with this seed would. */
  seed?: number | bigint | undefined;
}

export interface LoadOptions extends LoadSyncOptions {
  fetch?: typeof fetch | undefined;
  signal?: AbortSignal | undefined;
}

const NAME = 'the compiled model';

function seedOf(options: LoadOptions | undefined, keys: string[]): bigint {
  const { seed = Math.floor(Math.random() * 2 ** 53) } = options ?? {};
  const surplus = Object.entries(options ?? {}).find(
    ([key, value]) => value !== undefined && !keys.includes(key),
  );
  if (surplus)
    throw new ReflexarcError('structure', `there is no option ${surplus[0]}; expected ${keys.join(', ')}`);
  if (typeof seed === 'bigint' || Number.isInteger(seed)) return BigInt(seed);
  throw new ReflexarcError('structure', `seed: expected an integer, got ${String(seed)}`);
}

function modelOf(file: CompiledFile, hasDeadline: boolean): never {
  const { name, inputSpec, outputSpec, metadata } = file.description;
  const caller = new Caller(file);
  if (hasDeadline) caller.rehearse();
  const idle = () => (caller.checkIdle(), file);
  const members = {
    name,
    inputSpec,
    outputSpec,
    metadata,
    into: (out: unknown, ...args: unknown[]) => (caller.into(out, args), out),
    prepare(...args: unknown[]) {
      caller.write(args);
      file.check(file.exports.compute());
    },
    reset: (rows?: unknown) => resetState(idle(), rows),
    reindex: (rows: unknown) => reindexState(idle(), rows),
    get state() {
      return readState(file);
    },
    set state(state: unknown) {
      writeState(idle(), state);
    },
  };
  const model = (...args: unknown[]) => caller.call(args);
  return Object.defineProperties(model, Object.getOwnPropertyDescriptors(members)) as never;
}

/** Rejects when the signal fires, whether or not the work heeds it. */
async function unlessAborted<T>(work: () => Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  let abort = (): void => undefined;
  try {
    return await new Promise<T>((resolve, reject) => {
      abort = () =>
        reject(new ReflexarcError('aborted', messageOf(signal?.reason), { cause: signal?.reason }));
      if (signal?.aborted) return abort();
      signal?.addEventListener('abort', abort);
      work().then(resolve, reject);
    });
  } finally {
    signal?.removeEventListener('abort', abort);
  }
}

/** Takes a URL, a path under Node, a `Response` or a promise of one, bytes, or a compiled module. */
export async function load<
  In = Record<string, TensorLike> | TensorLike,
  Out = Record<string, UntypedTensor>,
  State = Untyped,
>(source: WasmSource, options?: LoadOptions): Promise<CompiledModel<ArgumentsOf<In>, Out, State>> {
  const seed = seedOf(options, ['seed', 'fetch', 'signal']);
  const name = isLocation(source) ? source.toString() : NAME;
  const module = await unlessAborted(
    () => compileSource(source, name, { ...options, isCut }),
    options?.signal,
  );
  // A page's main thread may not instantiate a large module synchronously. `startFile` reports a failure.
  const instance = await WebAssembly.instantiate(module).catch(() => undefined);
  // An AudioWorklet cannot fetch. Elsewhere a rehearsal would only put off the first result.
  return modelOf(startFile(module, name, seed, instance), !isLocation(source));
}

/** Takes bytes or a compiled module, and needs nothing that an AudioWorklet lacks. */
export function loadSync<
  In = Record<string, TensorLike> | TensorLike,
  Out = Record<string, UntypedTensor>,
  State = Untyped,
>(
  // TypeScript declares a module as `{}`, which a string would pass for.
  source: BufferSource | (WebAssembly.Module & object),
  options?: LoadSyncOptions,
): CompiledModel<ArgumentsOf<In>, Out, State> {
  const seed = seedOf(options, ['seed']);
  if (!isModule(source) && !bytesOf(source)) {
    throw new ReflexarcError(
      'structure',
      `loadSync: expected bytes or a WebAssembly.Module, got ${tagOf(source)}`,
    );
  }
  let module: WebAssembly.Module;
  try {
    module = isModule(source) ? source : new WebAssembly.Module(source as BufferSource);
  } catch (cause) {
    throw refusal(source as BufferSource, NAME, cause, { isCut });
  }
  return modelOf(startFile(module, NAME, seed), true);
}
