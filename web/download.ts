import { bytesOf, tagOf } from './arrays.js';
import type { Bridge, Handle } from './bridge.js';
import { messageOf, ReflexarcError } from './errors.js';
import { entryPlaces, type Place, textIfUrl } from './folder.js';
import { closeQuietly, has, type OpenFile, openFile } from './open.js';
import { Pacer } from './pacer.js';
import type { ReadOptions } from './source.js';

const FEED_BYTES = 1 << 18;

/** In the order of DownloadOptions::Purpose. */
const PURPOSES = ['checkpoint', 'model', 'normalizer'] as const;

export interface Hooks {
  /** A function, of either language, from `(path, hasObjectGraph, key)` to whether that value is wanted. */
  keep?: unknown;
  /** Called between steps; throws to stop the read. */
  check?: () => void;
}

/** Pumps sources into the core, which parses them and says which file it wants next. */
export class Transfer {
  readonly pacer: Pacer;
  readonly #bridge: Bridge;
  readonly #options: ReadOptions;
  readonly #keep: unknown;
  #loaded = 0;

  constructor(bridge: Bridge, options: ReadOptions, hooks: Hooks = {}) {
    for (const [name, kind] of [
      ['onProgress', 'function'],
      ['fetch', 'function'],
      ['entry', 'string'],
    ] as const) {
      const value: unknown = options[name];
      if (value !== undefined && value !== null && typeof value !== kind) {
        throw new ReflexarcError('structure', `${name}: expected a ${kind}, got ${tagOf(value)}`);
      }
    }
    if (options.signal && typeof options.signal.addEventListener !== 'function') {
      throw new ReflexarcError('structure', `signal: expected an AbortSignal, got ${tagOf(options.signal)}`);
    }
    this.#bridge = bridge;
    this.#options = options;
    this.#keep = hooks.keep;
    this.pacer = new Pacer(options.signal, hooks.check);
  }

  /** Gives the handle of a finished Download, which the caller must release. */
  async read(pending: unknown, purpose: (typeof PURPOSES)[number]): Promise<Handle> {
    const bridge = this.#bridge;
    const { maxBytes, integrity } = this.#options;
    const settings = { purpose: PURPOSES.indexOf(purpose), maxBytes, integrity, keep: this.#keep };
    const source = textIfUrl(has<PromiseLike<unknown>>(pending, 'then') ? await this.#io(pending) : pending);
    let firstError: unknown;
    for (const entry of entryPlaces(bridge, source, this.#options)) {
      const download = bridge.call('download.start', entry.name, settings) as Handle;
      try {
        let next = await this.#readFile(download, entry);
        while (next !== null) next = await this.#readFile(download, entry.beside(next));
        return download;
      } catch (error) {
        const isWrongFile =
          error instanceof ReflexarcError &&
          ['fetch', 'format', 'truncated'].includes(error.code) &&
          !bridge.call('download.isRecognised', download);
        download.release();
        if (!isWrongFile) throw error;
        firstError ??= error;
      }
    }
    throw firstError;
  }

  /** Awaits something of the host's, and turns its failure into one of ours. */
  async #io<T>(pending: T | PromiseLike<T>): Promise<T> {
    const { label } = this.pacer;
    return this.pacer.wait(
      Promise.resolve(pending).catch((cause: unknown) => {
        if (cause instanceof ReflexarcError) throw cause;
        const { name, cause: inner } = (cause ?? {}) as Partial<Error>;
        const detail = inner ? ` (${messageOf(inner)})` : '';
        const code = name === 'AbortError' ? 'aborted' : 'fetch';
        throw new ReflexarcError(code, `${label}: ${messageOf(cause)}${detail}`, { cause });
      }),
    );
  }

  /** Gives the name of the next file, or null. */
  async #readFile(download: Handle, place: Place): Promise<string | null> {
    const bridge = this.#bridge;
    this.pacer.label = place.label;
    this.pacer.throwIfStopped();
    const opening = Promise.resolve(place.source).then((source) =>
      openFile(textIfUrl(source), this.#options),
    );
    try {
      const file = await this.#io(opening);
      bridge.call('download.begin', download, place.label, file.size, file.isSizeExact ?? false);
      const hasKeptToSize = await this.#pump(download, file, place.label);
      const next = bridge.call('download.end', download) as string | null;
      await this.#work(download);
      if (next === null) this.#report(hasKeptToSize ? this.#loaded : undefined);
      return next;
    } finally {
      opening.then(closeQuietly, () => undefined);
    }
  }

  /** Says whether the file had the size that it announced. */
  async #pump(download: Handle, file: OpenFile, label: string): Promise<boolean> {
    const end = this.#loaded + (file.size ?? NaN);
    for (let chunk = await this.#io(file.read()); chunk !== undefined; chunk = await this.#io(file.read())) {
      const bytes = bytesOf(chunk);
      if (!bytes)
        throw new ReflexarcError('structure', `${label}: expected a stream of bytes, got ${tagOf(chunk)}`);
      for (let at = 0; at < bytes.length; at += FEED_BYTES) {
        const piece = bytes.subarray(at, at + FEED_BYTES);
        await this.#work(download, piece);
        this.#loaded += piece.length;
        // Only the end of a file shows whether others follow, so its last bytes are reported then.
        if (!this.#options.onProgress || this.#loaded === end) continue;
        const later = this.#bridge.call('download.bytesInLaterFiles', download) as number;
        this.#report(this.#loaded < end && later >= 0 ? end + later : undefined);
      }
    }
    return this.#loaded === end;
  }

  async #work(download: Handle, bytes?: Uint8Array): Promise<void> {
    let isBusy = this.#bridge.call('download.work', download, bytes);
    await this.pacer.breathe();
    while (isBusy) {
      isBusy = this.#bridge.call('download.work', download);
      await this.pacer.breathe();
    }
  }

  #report(total: number | undefined): void {
    this.#options.onProgress?.({ loaded: this.#loaded, total });
    this.pacer.throwIfStopped();
  }
}
