import { type AddOnOptions, offerAddOns } from './add-ons.js';
import { attach, Bridge, bridgeOf, toCore, type Wrappers } from './bridge.js';
import {
  type ArgumentsOf,
  type Callable,
  callableOf,
  type CallableOptions,
  type ResultOf,
} from './callable.js';
import { stopReads } from './download.js';
import { awaitHint, ReflexarcError } from './errors.js';
import { compile, type CompileOptions, origins } from './compile.js';
import { load, readCheckpoint } from './files.js';
import type { Nest } from './nest.js';
import { Module } from './nn/module.js';
import type { CallableOf, NetworkCallableOptions, OutputName } from './nn/nests.js';
import { Component, type Network, wrapModule } from './nn/network.js';
import { dated } from './nn/ownership.js';
import {
  restore,
  type RestoreOptions,
  type RestoreStatus,
  resumeRestores,
  type SaveOptions,
  walkAfresh,
} from './restore.js';
import type { DtypeOf, ShapeOf } from './op-types.js';
import type { LoadOptions, ReadOptions, Source, StoredTensor } from './source.js';
import type { Dtype, Shape, Tensor, TensorLike, Untyped, UntypedTensor } from './tensor.js';
import type { Pool } from './threads/pool.js';
import { startWorkers, threadsFor } from './threads/start.js';
import { type TensorsOf, trace, type TraceOptions, type ValuesOf } from './trace.js';
import { Value } from './value.js';
import { Variable, type VariableOptions } from './variable.js';
import { instantiate, type WasmInstance } from './wasm.js';

export interface SessionOptions extends AddOnOptions {
  /** Makes initial weights and random numbers repeatable. */
  seed?: number | bigint;
  /** Shares large steps among up to this many threads, where memory can be shared. The default is 1. */
  threads?: number | undefined;
}

export interface CallableDefinition<In, Out> extends CallableOptions {
  /** An object is called with one object, an array positionally, and a single value with one argument. */
  inputs?: In;
  outputs?: Out;
}

export interface Memory {
  /** The size of the wasm memory, which never shrinks. */
  heapBytes: number;
  /** The part of it that is allocated. */
  usedBytes: number;
}

const WRAPPERS: Wrappers = {
  Value: (handle, caption) => new Value(handle, caption),
  Variable: (handle, caption) => dated(() => new Variable(handle, caption)),
  Module: wrapModule,
  Callable: callableOf,
};

const pools = new WeakMap<Session, Pool>();

/** Owns a wasm instance, and every variable, network and callable that is made with it. */
export class Session {
  #random: Module | undefined;

  /** @internal */
  constructor(instance: WasmInstance, options: SessionOptions) {
    attach(this, new Bridge(instance, WRAPPERS, this));
    offerAddOns(bridgeOf(this), options);
    const seed = options.seed ?? Math.floor(Math.random() * 2 ** 53);
    bridgeOf(this).call('open', { ...options, wasm: undefined, formats: undefined, seed });
  }

  /** Holds the state of the random numbers that callables draw. Put it under a root to save and restore it. */
  get random(): Module {
    const counter = bridgeOf(this).call('random');
    return (this.#random ??= Object.assign(new Module(this), { counter }));
  }

  /** How many threads its calls use. */
  get threads(): number {
    return 1 + (pools.get(this)?.size ?? 0);
  }

  /** An input of callables. A `null` size is decided by each call. */
  placeholder<const S extends Shape, D extends Dtype = 'float32'>(options: {
    shape: S;
    dtype?: D;
    name?: string;
  }): Value<D, S> {
    return bridgeOf(this).call('placeholder', options) as Value<D, S>;
  }

  variable<X extends TensorLike, D extends Dtype = DtypeOf<X>, const S extends Shape = ShapeOf<X>>(
    initial: X,
    options?: VariableOptions<D, S>,
  ): Variable<D, S> {
    return bridgeOf(this).call('variable', initial, options) as Variable<D, S>;
  }

  /** Called as `act(input)`. It keeps recurrent state in variables of its own. */
  makeCallable<N extends Component, const Options extends NetworkCallableOptions<OutputName<N>> = object>(
    network: N,
    options?: Options,
  ): CallableOf<N, Options>;
  makeCallable<const In = [], const Out = []>(
    definition: CallableDefinition<In, Out>,
    options?: CallableOptions,
  ): Callable<ArgumentsOf<In>, ResultOf<Out>>;
  makeCallable(definition: object, options?: object): unknown {
    const bridge = bridgeOf(this);
    if (definition instanceof Component) {
      const callable = bridge.call('nn.callable', definition, options);
      // Recording may have made variables.
      walkAfresh(bridge, definition);
      origins.set(callable as object, { metadata: definition.metadata });
      return callable;
    }
    if (definition instanceof Module) {
      throw new ReflexarcError('structure', 'a module is not a network: extend nn.Network, or use nn.wrap');
    }
    resumeRestores(bridge);
    return bridge.call(
      'callable',
      options && !awaitHint(definition) ? { ...definition, ...options } : definition,
    );
  }

  /** A callable from a function of symbolic values, traced once for each input signature. */
  trace<const N extends object, const Out>(
    build: (...args: N extends readonly unknown[] ? Extract<ValuesOf<N>, unknown[]> : [ValuesOf<N>]) => Out,
    options: TraceOptions<N> & { inputSpec: N },
  ): Callable<Extract<ArgumentsOf<ValuesOf<N>>, unknown[]>, ResultOf<Out>>;
  trace<Args extends unknown[] = Value[], const Out = unknown>(
    build: (...args: Args) => Out,
    options?: TraceOptions,
  ): Callable<
    { [I in keyof Args]: unknown extends Args[I] ? Nest<TensorLike> : TensorsOf<Args[I]> },
    ResultOf<Out>
  >;
  trace(build: unknown, options?: TraceOptions<unknown>): unknown {
    return trace(bridgeOf(this), build, options);
  }

  /** Streams a model's file into a network. */
  load<In = Record<string, TensorLike> | TensorLike, Out = Record<string, UntypedTensor>, State = Untyped>(
    source: Source,
    options?: LoadOptions,
  ): Promise<Network<In, Out, State>> {
    return load(bridgeOf(this), source, options) as Promise<Network<In, Out, State>>;
  }

  /** Streams a checkpoint into the variables under `root`: a module, a variable, or a nest of those. */
  restore(root: object, source: Source, options?: RestoreOptions): Promise<RestoreStatus> {
    return restore(bridgeOf(this), root, source, options);
  }

  /** The values under `root` as they are now, by file name. The result is itself a source. */
  save(root: object, options?: SaveOptions): Promise<Record<string, Uint8Array<ArrayBuffer>>> {
    return new Promise((resolve) => {
      const bridge = bridgeOf(this);
      const files = bridge.call('save', walkAfresh(bridge, root).nodes, options) as Record<string, Tensor>;
      resolve(
        Object.fromEntries(
          Object.entries(files).map(([name, { data }]) => [name, data as Uint8Array<ArrayBuffer>]),
        ),
      );
    });
  }

  /** Every tensor of a checkpoint, by its stored key. */
  readCheckpoint(source: Source, options?: ReadOptions): Promise<Map<string, StoredTensor>> {
    return readCheckpoint(bridgeOf(this), source, options);
  }

  /** One WebAssembly file that `reflexarc/run` loads: its plans, its variables, and only the kernels it uses. */
  async compile<Args extends unknown[]>(
    callable: (...args: Args) => unknown,
    options?: CompileOptions<NoInfer<Args>>,
  ): Promise<Uint8Array<ArrayBuffer>> {
    return compile(bridgeOf(this), callable, options);
  }

  memory(): Memory {
    return bridgeOf(this).call('memory') as Memory;
  }

  /** Frees everything. Any later use throws `closed`. */
  close(): void {
    bridgeOf(this).close();
    pools.get(this)?.close();
    stopReads(bridgeOf(this));
  }

  /**
   * As the `session` option of an operator, it only picks the instance.
   * @internal
   */
  [toCore](): null {
    return null;
  }
}

export async function createSession(options?: SessionOptions): Promise<Session> {
  const threads = threadsFor(options?.threads);
  const instance = await instantiate(options ?? {}, threads > 1);
  const session = new Session(instance, options ?? {});
  if (instance.workerModule)
    pools.set(session, await startWorkers(bridgeOf(session), instance.workerModule, threads - 1));
  return session;
}
