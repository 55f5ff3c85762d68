import { compileAddOn, startImporter } from './add-ons.js';
import { bytesOf, tagOf } from './arrays.js';
import type { Bridge, Handle } from './bridge.js';
import { messageOf, ReflexarcError } from './errors.js';
import { entryPlaces, type Place, textIfUrl } from './folder.js';
import { closeQuietly, has, type OpenFile, openFile } from './open.js';
import { Pacer } from './pacer.js';
import type { ReadOptions } from './source.js';

const FEED_BYTES = 1 << 18;

/** In the order of DownloadOptions::Purpose. */
const PURPOSES = ['checkpoint', 'model', 'attachment'] as const;
type Purpose = (typeof PURPOSES)[number];

/** What the core's download takes beside the options of every read. */
export interface Settings {
  /** A function, of either language, from `(path, hasObjectGraph, key)` to whether that value is wanted. */
  keep?: unknown;
  /** The options of `load` that concern the model. */
  model?: object;
}

const reading = new WeakMap<Bridge, Set<Pacer>>();

/** @internal Ends the reads of a session that has been closed. */
export function stopReads(bridge: Bridge): void {
  for (const pacer of reading.get(bridge) ?? [])
    pacer.stop(new ReflexarcError('closed', 'the session is closed'));
}

/** Pumps sources into the core, which parses them and says which file it wants next. */
export class Transfer {
  readonly pacer: Pacer;
  readonly #bridge: Bridge;
  readonly #options: ReadOptions;
  readonly #settings: Settings;
  #loaded = 0;

  constructor(bridge: Bridge, options: ReadOptions, settings: Settings = {}) {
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
    this.#settings = settings;
    this.pacer = new Pacer(options.signal);
  }

  /** Gives the handle of a finished Download, which the caller must release. */
  async read(pending: unknown, purpose: Purpose): Promise<Handle> {
    const all = reading.get(this.#bridge) ?? new Set();
    reading.set(this.#bridge, all.add(this.pacer));
    try {
      return await this.#readSource(pending, purpose);
    } finally {
      all.delete(this.pacer);
    }
  }

  /** Fetches and starts the add-on that a download wants. */
  async attach(download: Handle, name: string): Promise<void> {
    const bridge = this.#bridge;
    const module = await this.pacer.wait(compileAddOn(bridge, name).catch(messageOf));
    const addOn = typeof module === 'string' ? module : await startImporter(bridge, module, this.pacer.label);
    bridge.call('download.attach', download, addOn);
  }

  async #readSource(pending: unknown, purpose: Purpose): Promise<Handle> {
    const bridge = this.#bridge;
    const { maxBytes, integrity } = this.#options;
    const settings = { purpose: PURPOSES.indexOf(purpose), maxBytes, integrity, ...this.#settings };
    const source = textIfUrl(has<PromiseLike<unknown>>(pending, 'then') ? await this.#io(pending) : pending);
    try {
      bytesOf(source);
    } catch (cause) {
      throw new ReflexarcError('structure', 'the bytes given are gone: their buffer was transferred', {
        cause,
      });
    }
    let firstError: unknown;
    for (const entry of await entryPlaces(bridge, source, this.#options, purpose !== 'model')) {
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
      bridge.call('download.end', download);
      await this.#work(download);
      const next = bridge.call('download.nextFile', download) as string | null;
      if (next === null) this.#report(hasKeptToSize ? this.#loaded : undefined);
      return next;
    } catch (error) {
      const isLost =
        place.advice && error instanceof ReflexarcError && ['fetch', 'format'].includes(error.code);
      throw isLost
        ? new ReflexarcError(error.code, `${error.message}; ${String(place.advice)}`, { cause: error })
        : error;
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
    for (let more: unknown = true; more; bytes = undefined) {
      more = this.#bridge.call('download.work', download, bytes);
      if (typeof more === 'string') await this.attach(download, more);
      await this.pacer.breathe();
    }
  }

  #report(total: number | undefined): void {
    this.#options.onProgress?.({ loaded: this.#loaded, total });
    this.pacer.throwIfStopped();
  }
}
