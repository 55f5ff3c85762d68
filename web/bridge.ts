import { ARRAY_OF_DTYPE, DTYPE_OF_TAG, isPlainObject, isShapedData, isTypedArray } from './arrays.js';
import type { CoreCall } from './core-calls.js';
import { awaitHint, type ErrorCode, ReflexarcError } from './errors.js';
import type { TypedArray } from './tensor.js';
import { warn } from './warn.js';
import type { WasmInstance } from './wasm.js';

export const MAX_NESTING = 64;

/** An object with a method under this key crosses into the core as what the method returns. */
export const toCore = Symbol('toCore');

export interface Convertible {
  [toCore](bridge: Bridge): unknown;
}

/**
 * Makes the public object for a C++ object, by the name of its class; only a value or a variable has a `caption`.
 * Other classes stay handles.
 */
export type Wrappers = Record<string, ((handle: Handle, caption: string) => object) | undefined>;

type Callback = (...args: unknown[]) => unknown;

/** The functions of bindings/bridge.cpp and bindings/callable.cpp. */
interface Bound {
  connect(host: object): void;
  _stackDepth(): number;
  _truncateStack(depth: number): void;
  // Each gives 0 if it failed; a string and a tensor give the address of their data.
  _pushNull(): number;
  _pushBool(value: boolean): number;
  _pushNumber(value: number): number;
  _pushBigInt(value: bigint): number;
  _pushString(bytes: number): number;
  _pushList(count: number): number;
  _pushMap(count: number): number;
  _pushTensor(count: number): number;
  _pushHandle(id: number): number;
  pushFunction(callback: Callback): number;
  invoke(): unknown;
  takeError(): [ErrorCode, string] | undefined;
  _release(id: number): void;
  _runCall(callable: number, signature: number, rows: number): number;
  _computeCall(callable: number, signature: number, rows: number): number;
  _rehearseCall(callable: number, signature: number, rows: number): number;
  _resultTable(callable: number): number;
  _commitCall(callable: number): void;
  addWorker(pool: object, desk: number): void;
}

const FAILED = Object.freeze({});

/** Its UTF-8, a byte to a character. An AudioWorklet has no TextEncoder. */
function utf8Of(text: string): string {
  if (/^[ -~]*$/.test(text)) return text;
  // A lone surrogate has no UTF-8.
  const whole = text.replace(/\p{Cs}/gu, '\ufffd');

  return unescape(encodeURIComponent(whole));
}

const MOST_CALLBACKS = 450;

function descend(frames: number): number {
  return frames === 0 ? 0 : descend(frames - 1) + 1;
}

/** The engine's stack must not end under a C++ frame, so a deep nest of callbacks first tries whether there is room. */
function checkCallbackDepth(depth: number): void {
  try {
    // Room also to compile the code that reports the error.
    if (depth > 16) descend(2500);
    if (depth <= MOST_CALLBACKS) return;
  } catch {
    // Engines differ in what they throw.
  }
  throw new ReflexarcError(
    'limit',
    `branches, loops or networks nest ${String(depth)} deep, which is too deep`,
  );
}

/** Keeps one C++ object alive until it is released or collected. */
export class Handle {
  constructor(
    readonly bridge: Bridge,
    /** Zero once released. */
    public id: number,
    readonly className: string,
    readonly address: number,
  ) {}

  release(): void {
    this.bridge.release(this);
  }
}

/** One session's way into its wasm instance; bindings/bridge.h is the other half. */
export class Bridge {
  /** The bridge whose core is calling back into a traced function, a branch or a `forward`. */
  static calling: Bridge | undefined;

  /** Views of the whole memory by dtype. Call `refresh` before each use. */
  heap: Record<string, TypedArray> = {};
  #newValues: Handle[] | undefined;
  #callbacks = 0;
  #bytes = new Uint8Array(0);
  #instance: WasmInstance | undefined;
  /** What a callback threw, on its way through the C++ frames. */
  #thrown: unknown;
  readonly #wrappers: Wrappers;
  /** So that one C++ object has one wrapper. */
  readonly #known = new Map<number, WeakRef<object>>();
  readonly #collected = new FinalizationRegistry<readonly [id: number, address: number]>(([id, address]) => {
    if (!this.#known.get(address)?.deref()) this.#known.delete(address);
    if (this.#instance) this.bound._release(id);
  });

  constructor(
    instance: WasmInstance,
    wrappers: Wrappers,
    /** The public Session that this serves. */
    readonly session: object,
  ) {
    this.#instance = instance;
    this.#wrappers = wrappers;
    if (instance.workerModule) {
      // Shared memory grows without detaching its views.
      const grow = instance.memory.grow.bind(instance.memory);
      instance.memory.grow = (pages) => ((this.#bytes = new Uint8Array(0)), grow(pages));
    }
    this.bound.connect({
      failed: FAILED,
      object: Object.fromEntries,
      warn,
      tensor: this.#guarded((dtype: string, shape: number[], address: number, count: number) => {
        const Data = ARRAY_OF_DTYPE[dtype] ?? Uint8Array;
        const data = new Data(this.#copyOf(address, count * Data.BYTES_PER_ELEMENT));
        return { dtype, shape, data };
      }),
      wrap: this.#guarded((className: string, id: number, address: number, caption: string) =>
        this.#wrap(className, id, address, caption),
      ),
      callBack: (callback: Callback, args: unknown[]) => {
        const outer = Bridge.calling;
        Bridge.calling = this;
        try {
          checkCallbackDepth(++this.#callbacks);
          this.#push(callback(...args), 0);
          return true;
        } catch (error) {
          this.#thrown = error;
          return false;
        } finally {
          this.#callbacks--;
          Bridge.calling = outer;
        }
      },
    });
  }

  get isClosed(): boolean {
    return !this.#instance;
  }

  get memory(): WebAssembly.Memory {
    return this.#open().memory;
  }

  get bound(): Bound {
    return this.#open().bound as unknown as Bound;
  }

  /**
   * Calls an exposed function. Arrays, plain objects, functions and handles cross as such; a typed array
   * becomes a Tensor of rank 1, and a Tensor comes back as `{ dtype, shape, data }`.
   */
  call(name: CoreCall, ...args: unknown[]): unknown {
    const { bound } = this;
    const depth = bound._stackDepth();
    try {
      this.#push(args, -1);
      this.#pushString(name);
    } catch (error) {
      bound._truncateStack(depth);
      throw error;
    }
    const result = bound.invoke();
    if (result === FAILED) throw this.takeError();
    return result;
  }

  /** Runs `record`, and adds to `handles` that of each symbolic value that it makes. */
  collectingValues<T>(handles: Handle[], record: () => T): T {
    const outer = this.#newValues;
    this.#newValues = handles;
    try {
      return record();
    } finally {
      this.#newValues = outer;
    }
  }

  /** Why the last call into the core failed. */
  takeError(): unknown {
    const error = this.bound.takeError();
    if (error) return new ReflexarcError(...error);
    const thrown = this.#thrown;
    this.#thrown = undefined;
    return thrown;
  }

  /** Renews `heap` if memory grew, which detaches every view. Throws `closed`. */
  refresh(): void {
    if (this.#bytes.length > 0) return;
    const { buffer } = this.memory;
    this.#bytes = new Uint8Array(buffer);
    this.heap = Object.fromEntries(
      Object.entries(ARRAY_OF_DTYPE).map(([dtype, Data]) => [dtype, new Data(buffer)]),
    );
  }

  /** Makes `wrapper` the object that the core hands back for this handle's C++ object. */
  remember(handle: Handle, wrapper: object): void {
    this.#known.set(handle.address, new WeakRef(wrapper));
  }

  release(handle: Handle): void {
    if (handle.id === 0 || !this.#instance) return;
    this.#collected.unregister(handle);
    this.#known.delete(handle.address);
    this.bound._release(handle.id);
    handle.id = 0;
  }

  close(): void {
    this.#instance = undefined;
    this.#bytes = new Uint8Array(0);
    this.heap = {};
    this.#known.clear();
  }

  /** What it throws must not pass through the C++ frames, which would not unwind. */
  #guarded<Args extends unknown[]>(answer: (...args: Args) => object): (...args: Args) => object | undefined {
    return (...args) => {
      try {
        return answer(...args);
      } catch (error) {
        this.#thrown = error instanceof RangeError ? new ReflexarcError('limit', error.message) : error;
        return undefined;
      }
    };
  }

  /** Never a SharedArrayBuffer, which `buffer.slice` would give where memory is one. */
  #copyOf(address: number, size: number): ArrayBuffer {
    return new Uint8Array(this.memory.buffer, address, size).slice().buffer;
  }

  #open(): WasmInstance {
    if (!this.#instance) throw new ReflexarcError('closed', 'the session is closed');
    return this.#instance;
  }

  #wrap(className: string, id: number, address: number, caption: string): object {
    const known = this.#known.get(address)?.deref();
    if (known) {
      this.bound._release(id);
      return known;
    }
    const handle = new Handle(this, id, className, address);
    this.#collected.register(handle, [id, address], handle);
    const wrapper = this.#wrappers[className]?.(handle, caption);
    // Values are never handed back twice, and there are too many to remember.
    if (className === 'Value') this.#newValues?.push(handle);
    else if (wrapper) this.remember(handle, wrapper);
    return wrapper ?? handle;
  }

  #push(value: unknown, depth: number): void {
    const { bound } = this;
    if (typeof value === 'number') this.#pushed(bound._pushNumber(value));
    else if (typeof value === 'boolean') this.#pushed(bound._pushBool(value));
    else if (typeof value === 'string') this.#pushString(value);
    else if (value === undefined || value === null) this.#pushed(bound._pushNull());
    else if (typeof value === 'bigint') {
      if (BigInt.asIntN(64, value) !== value)
        throw new ReflexarcError('dtype', `${String(value)} does not fit int64`);
      this.#pushed(bound._pushBigInt(value));
    } else if (typeof value === 'symbol')
      throw new ReflexarcError('structure', 'a symbol cannot be an argument');
    else this.#pushObject(value, depth);
  }

  #pushObject(value: object, depth: number): void {
    const { bound } = this;
    // Options and argument lists add a few levels around the nests that they hold.
    if (depth > MAX_NESTING + 4) {
      throw new ReflexarcError(
        'limit',
        `nesting is past the limit of ${String(MAX_NESTING)}, or has a cycle`,
      );
    }
    const handle = value instanceof Handle ? value : handleOf(value);
    if (toCore in value) this.#push((value as Convertible)[toCore](this), depth);
    else if (handle) this.#pushHandle(handle);
    else if (typeof value === 'function') this.#pushed(bound.pushFunction(value as Callback));
    else if (isTypedArray(value)) this.#pushTypedArray(value);
    else if (Array.isArray(value)) {
      for (const item of value) this.#push(item, depth + 1);
      this.#pushed(bound._pushList(value.length));
    } else if (isPlainObject(value)) {
      const entries = Object.entries(value);
      for (const [key, item] of entries) {
        this.#pushString(key);
        this.#push(item, depth + 1);
      }
      this.#pushed(bound._pushMap(entries.length));
    } else if (isShapedData(value))
      this.#push({ shape: value.shape, data: value.data, dtype: value.dtype }, depth);
    else if ('dims' in value) this.#push({ dims: value.dims, data: [] }, depth);
    else {
      const kind = (value.constructor as { name?: string } | undefined)?.name ?? 'such an object';
      throw new ReflexarcError(
        'structure',
        `expected a tensor, an array or a plain object, got ${kind}${awaitHint(value)}`,
      );
    }
  }

  #pushed(result: number): number {
    if (result === 0) throw this.takeError();
    return result;
  }

  #pushString(text: string): void {
    const bytes = utf8Of(text);
    const address = this.#pushed(this.bound._pushString(bytes.length));
    this.refresh();
    for (let i = 0; i < bytes.length; i++) this.#bytes[address + i] = bytes.charCodeAt(i);
  }

  #pushHandle(handle: Handle): void {
    const what = handle.className.toLowerCase();
    if (handle.bridge !== this) throw new ReflexarcError('session', `the ${what} belongs to another session`);
    if (handle.id === 0) throw new ReflexarcError('closed', `the ${what} was disposed`);
    this.#pushed(this.bound._pushHandle(handle.id));
  }

  #pushTypedArray(array: TypedArray): void {
    this.#pushString(DTYPE_OF_TAG[array[Symbol.toStringTag]] ?? '');
    const address = this.#pushed(this.bound._pushTensor(array.length));
    this.refresh();
    if (array.length > 0)
      this.#bytes.set(new Uint8Array(array.buffer, array.byteOffset, array.byteLength), address);
  }
}

const owners = new WeakMap<object, Handle | Bridge>();

/**
 * Ties a public object to its handle, or a session to its bridge, out of its users' sight. The object then
 * crosses into the core as that handle.
 */
export function attach(owner: object, inner: Handle | Bridge): void {
  owners.set(owner, inner);
}

export function handleOf(owner: unknown): Handle | undefined {
  const inner = owners.get(owner as object);
  return inner instanceof Handle ? inner : undefined;
}

/** The bridge of a session, or of anything attached to one of its handles. */
export function findBridge(owner: unknown): Bridge | undefined {
  const inner = owners.get(owner as object);
  return inner instanceof Handle ? inner.bridge : inner;
}

export function bridgeOf(owner: unknown): Bridge {
  const bridge = findBridge(owner);
  if (!bridge)
    throw new ReflexarcError('session', `expected a session from createSession()${awaitHint(owner)}`);
  return bridge;
}
