import { source } from 'reflexarc:worker';

import { type Assignment, State, Word } from './desk.js';

/** A session goes on without a worker that has not started by then. */
const START_MS = 5000;
/** A worker that holds a part of a step for this long is taken for dead. */
const SILENCE_MS = 5000;

interface Thread {
  postMessage(assignment: Assignment): void;
  terminate(): unknown;
  addEventListener?(type: string, listener: () => void): void;
  on?(type: string, listener: () => void): void;
  unref?(): void;
}

interface NodeBuiltins {
  Worker: new (source: string, options: object) => Thread;
  availableParallelism(): number;
}

const builtin = (name: string) =>
  (globalThis as { process?: { getBuiltinModule?(name: string): NodeBuiltins } }).process?.getBuiltinModule?.(
    name,
  );

/** How many threads can share memory here, and run at once. */
export function mostThreads(): number {
  const cores = builtin('node:os')?.availableParallelism();
  return (
    cores ??
    (globalThis.crossOriginIsolated && typeof Worker === 'function' ? navigator.hardwareConcurrency : 1)
  );
}

let scriptUrl: string | undefined;

function newThread(): Thread {
  const node = builtin('node:worker_threads');
  if (node) return new node.Worker(source, { eval: true, execArgv: [] });
  return new Worker((scriptUrl ??= URL.createObjectURL(new Blob([source], { type: 'text/javascript' }))));
}

/** Undefined if it fails or is late. */
async function startThread(assignment: Assignment): Promise<Thread | undefined> {
  let thread: Thread | undefined;
  let timer: ReturnType<typeof setTimeout> | undefined;
  try {
    return await new Promise<Thread>((resolve, reject) => {
      const started = (thread = newThread());
      const listen = (started.on ?? started.addEventListener)?.bind(started);
      listen?.('message', () => (started.unref?.(), resolve(started)));
      listen?.('error', reject);
      timer = setTimeout(reject, START_MS);
      started.postMessage(assignment);
    });
  } catch {
    thread?.terminate();
    return undefined;
  } finally {
    clearTimeout(timer);
  }
}

/** The workers of one session, and the waiting for them. The core decides what they do. */
export class Pool {
  #threads: Thread[] = [];
  #words = new Int32Array();

  get size(): number {
    return this.#threads.length;
  }

  /** Gives the desks of the workers that started. */
  async start(assignments: Assignment[]): Promise<number[]> {
    const threads = await Promise.all(assignments.map(startThread));
    this.#threads = threads.filter((thread) => thread !== undefined);
    this.#words = new Int32Array(assignments[0]?.memory.buffer ?? new ArrayBuffer(0));
    return assignments.filter((_, i) => threads[i]).map(({ desk }) => desk);
  }

  offer(desk: number): void {
    Atomics.store(this.#words, desk / 4 + Word.State, State.Offered);
    Atomics.notify(this.#words, desk / 4 + Word.State);
  }

  /** Whether the worker did the part. It spins, since a page's main thread may not sleep. */
  collect(desk: number): boolean {
    const at = desk / 4 + Word.State;
    let state: State = Atomics.compareExchange(this.#words, at, State.Offered, State.Empty);
    for (let looks = 1, since = 0; state === State.Taken; looks++) {
      if (looks % 4096 === 0 && Date.now() - (since ||= Date.now()) > SILENCE_MS) {
        this.close();
        return false;
      }
      state = Atomics.load(this.#words, at);
    }
    return state === State.Empty;
  }

  close(): void {
    for (const thread of this.#threads.splice(0)) thread.terminate();
  }
}
