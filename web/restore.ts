import type { Bridge, Handle } from './bridge.js';
import { Transfer } from './download.js';
import { ReflexarcError } from './errors.js';
import { readStored } from './files.js';
import { isTrackable, type Walk, walkFields } from './nn/tracking.js';
import type { ReadOptions, Source } from './source.js';
import { Variable } from './variable.js';

export interface RestoreOptions extends ReadOptions {
  /** Picks a sub-tree of the file, such as `'model_state_dict.'`. */
  prefix?: string | undefined;
  /** From a stored path, after `prefix`, to that of a variable; `null` leaves the value out. */
  rename?: ((path: string) => string | null | undefined) | undefined;
  /** Lets a variable with no stored value keep its own. */
  allowMissing?: boolean | undefined;
  /** `false` skips the stored values that have no variable, which otherwise wait for one. */
  defer?: boolean | undefined;
}

export interface SaveOptions {
  format?: 'safetensors' | 'tensorflow' | undefined;
}

/** The lists follow the variables that are attached later. */
export interface RestoreStatus {
  /** The paths of the variables that took a value. */
  readonly restored: string[];
  /** The paths of the stored values that no variable took. */
  readonly unused: string[];
  /** The paths of the variables that took none. */
  readonly missing: string[];
  /** Throws `mismatch` if anything is unused or missing. */
  assertConsumed(): this;
  /** Throws `mismatch` if anything is missing. */
  assertExistingObjectsMatched(): this;
  /** Frees the values that are still waiting. */
  discardUnused(): void;
}

interface Report {
  restored: string[];
  unused: string[];
  missing: string[];
  isWaiting: boolean;
}

/** A field that has just been added to a module. */
interface Attachment {
  key: string;
  value: object;
}

/** One restore, from its start until its last waiting value is taken or discarded. */
class Restore {
  isWaiting = false;
  /** Undefined while the core has a newer one. */
  #report: Report | undefined;
  /** What was under the root at the last walk. */
  walk: Walk;
  /** Until its files have been read. */
  transfer: Transfer | undefined;

  constructor(
    readonly handle: Handle,
    readonly root: object,
  ) {
    this.walk = walkFields(handle.bridge, root);
  }

  /** Commits a checkpoint or, without one, hands out waiting values. */
  apply(checkpoint?: Handle, replaced?: Restore): void {
    const { bridge } = this.handle;
    const walk = walkFields(bridge, this.root);
    const report = bridge.call('restore.prepare', this.handle, walk.nodes, checkpoint) as Report;
    // Nothing that can run out of memory may follow this.
    bridge.call('restore.commit', this.handle, replaced?.handle);
    if (replaced) replaced.isWaiting = false;
    this.isWaiting = report.isWaiting;
    this.#report = report;
    this.walk = walk;
  }

  /** Hands waiting values to a new field without a walk of the whole root. False if that is needed after all. */
  attach(holder: object, { key, value }: Attachment): boolean {
    if (!isTrackable(value)) return true;
    const { bridge } = this.handle;
    const path = [key];
    let part: object = { [key]: value };
    for (let object = holder; object !== this.root;) {
      const [outer, name] = this.walk.holders.get(object) ?? [];
      if (!outer || name === undefined || Reflect.get(outer, name) !== object) return false;
      path.unshift(name);
      part = { [name]: part };
      object = outer;
    }
    const walk = walkFields(bridge, part);
    const added = [...walk.objects.keys()].slice(path.length);
    if (added.some((object) => this.walk.objects.has(object))) return false;
    if (!bridge.call('restore.attach', this.handle, walk.nodes, path.join('.'))) return false;
    bridge.call('restore.commit', this.handle);
    this.#report = undefined;
    for (const object of added) {
      this.walk.objects.set(object, this.walk.objects.size);
      const way = walk.holders.get(object);
      this.walk.holders.set(object, way && object === value ? [holder, key] : way);
    }
    return true;
  }

  get report(): Report {
    return (this.#report ??= this.handle.bridge.call('restore.report', this.handle) as Report);
  }

  discard(): void {
    this.handle.bridge.call('restore.discard', this.handle);
    this.isWaiting = false;
  }

  yieldTo({ root, walk }: Restore): void {
    const isShared = (object: object) => object instanceof Variable && this.walk.objects.has(object);
    if (root !== this.root && ![...walk.objects.keys()].some(isShared)) return;
    this.transfer?.pacer.stop(
      new ReflexarcError('aborted', 'a later restore of the same variables took over'),
    );
  }
}

interface Restores {
  reading: Set<Restore>;
  /** Oldest first. Each lives as long as its root does. */
  waiting: Set<WeakRef<Restore>>;
  latest: WeakMap<object, Restore>;
}

const sessions = new WeakMap<Bridge, Restores>();

/**
 * Hands waiting values to what was attached under any of these objects, or anywhere. `added` is all that has
 * changed, if that is a new field of the one object.
 * @internal
 */
export function resumeRestores(bridge: Bridge, objects?: Iterable<object>, added?: Attachment): void {
  const waiting = sessions.get(bridge)?.waiting;
  if (!waiting?.size || bridge.isClosed) return;
  const changed = objects && [...objects];
  for (const reference of waiting) {
    const pending = reference.deref();
    if (!pending?.isWaiting) waiting.delete(reference);
    else if (changed?.some((object) => pending.walk.objects.has(object)) ?? true) {
      try {
        if (!added || !changed?.[0] || !pending.attach(changed[0], added)) pending.apply();
      } catch (error) {
        // A disposed root takes no more values, and must not fail the work on other roots.
        if ((error as ReflexarcError).code !== 'closed') throw error;
        pending.discard();
      }
    }
  }
}

/** @internal */
export function walkAfresh(bridge: Bridge, root: unknown): Walk {
  const walk = walkFields(bridge, root);
  resumeRestores(bridge, walk.objects.keys());
  return walk;
}

function statusOf(done: Restore): RestoreStatus {
  const assert = (isConsumed: boolean) => {
    done.apply();
    done.handle.bridge.call('restore.assert', done.handle, isConsumed);
    return status;
  };
  const status: RestoreStatus = {
    get restored() {
      return done.report.restored;
    },
    get unused() {
      return done.report.unused;
    },
    get missing() {
      return done.report.missing;
    },
    assertConsumed: () => assert(true),
    assertExistingObjectsMatched: () => assert(false),
    discardUnused: () => done.discard(),
  };
  return status;
}

/** @internal */
export async function restore(
  bridge: Bridge,
  root: object,
  source: Source,
  options?: RestoreOptions,
): Promise<RestoreStatus> {
  const { onProgress, signal, fetch, integrity, maxBytes, entry, ...matching } = options ?? {};
  const own = new Restore(bridge.call('restore.start', matching) as Handle, root);
  const keep = bridge.call('restore.keep', own.handle, own.walk.nodes) as Handle;
  const all = sessions.get(bridge) ?? { reading: new Set(), waiting: new Set(), latest: new WeakMap() };
  sessions.set(bridge, all);
  for (const earlier of all.reading) earlier.yieldTo(own);
  all.reading.add(own);
  let checkpoint: Handle | undefined;
  try {
    const transfer = new Transfer(
      bridge,
      { onProgress, signal, fetch, integrity, maxBytes, entry },
      { keep },
    );
    own.transfer = transfer;
    checkpoint = await readStored(bridge, transfer, source);
    transfer.pacer.throwIfStopped();
    own.apply(checkpoint, all.latest.get(root));
  } catch (error) {
    own.handle.release();
    throw error;
  } finally {
    all.reading.delete(own);
    own.transfer = undefined;
    checkpoint?.release();
    keep.release();
  }
  all.latest.set(root, own);
  if (own.isWaiting) all.waiting.add(new WeakRef(own));
  return statusOf(own);
}
