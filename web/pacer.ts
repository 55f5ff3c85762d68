import { ReflexarcError } from './errors.js';

/** Half of the 10 ms that a read may hold the event loop, which leaves room for the step that runs over. */
const TURN_MILLISECONDS = 5;

interface Timers {
  setImmediate?: (callback: () => void) => unknown;
  MessageChannel?: typeof MessageChannel;
  setTimeout?: (callback: () => void) => unknown;
}

/** Waits for a task of its own. A timeout comes last because browsers delay it; a worklet has none of these. */
function nextTask(): Promise<unknown> {
  const { setImmediate, MessageChannel, setTimeout } = globalThis as Timers;
  return new Promise<void>((resolve) => {
    if (setImmediate) setImmediate(resolve);
    else if (MessageChannel) {
      const { port1, port2 } = new MessageChannel();
      port1.onmessage = () => {
        port1.close();
        resolve();
      };
      port2.postMessage(0);
    } else if (setTimeout) setTimeout(resolve);
    else resolve();
  });
}

/** Lets a long read share the event loop, and stops it when its signal fires or it is told to. */
export class Pacer {
  /** What is being read, for the message. */
  label = 'the source';
  #turnStart = Date.now();
  readonly #signal: AbortSignal | undefined;
  #reason: ReflexarcError | undefined;
  #wake: (() => void) | undefined;

  constructor(signal?: AbortSignal) {
    this.#signal = signal;
  }

  /** Ends the read with this error, even while it waits for a source that has stalled. */
  stop(reason: ReflexarcError): void {
    this.#reason ??= reason;
    this.#wake?.();
  }

  throwIfStopped(): void {
    if (this.#signal?.aborted) {
      throw new ReflexarcError('aborted', `${this.label}: the read was aborted`, {
        cause: this.#signal.reason,
      });
    }
    if (this.#reason) throw this.#reason;
  }

  /** To await between steps of a few milliseconds. */
  async breathe(): Promise<void> {
    if (Math.abs(Date.now() - this.#turnStart) >= TURN_MILLISECONDS) {
      await nextTask();
      this.#turnStart = Date.now();
    }
    this.throwIfStopped();
  }

  /** Awaits something that may not heed the signal itself. */
  async wait<T>(pending: T | PromiseLike<T>): Promise<T> {
    const signal = this.#signal;
    let wake!: () => void;
    const stopped = new Promise<void>((resolve) => (this.#wake = wake = resolve));
    if (signal?.aborted || this.#reason) wake();
    signal?.addEventListener('abort', wake);
    try {
      return (await Promise.race([pending, stopped])) as T;
    } finally {
      signal?.removeEventListener('abort', wake);
      this.throwIfStopped();
    }
  }
}
