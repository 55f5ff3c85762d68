// Turns each kind of file source into chunks of bytes. Kinds are told by what they can do, never by
// `instanceof`, which fails across realms and for polyfills.
import { bytesOf, tagOf } from './arrays.js';
import { messageOf, ReflexarcError } from './errors.js';
import { type NodeFiles, nodeFiles } from './node.js';
import type { ReadOptions } from './source.js';

const READ_BYTES = 1 << 20;

export interface OpenFile {
  /** Undefined at the end. A chunk is valid until the next read. */
  read(): Promise<unknown>;
  close?(): Promise<unknown> | undefined;
  size?: number | undefined;
  /** A server's size may be that of the compressed body, with no header that a page can see to say so. */
  isSizeExact?: boolean;
}

export function has<T>(value: unknown, key: keyof T): value is T {
  return typeof value === 'object' && value !== null && key in value;
}

export function isResponse(value: unknown): value is Response {
  return has<Response>(value, 'ok') && typeof value.ok === 'boolean';
}

export function isBlob(value: unknown): value is Blob {
  return has<Blob>(value, 'size') && typeof value.size === 'number' && typeof value.slice === 'function';
}

/** Node's file system, if `location` is for it and not for `fetch`. */
export function filesFor(location: string, options: ReadOptions): NodeFiles | undefined {
  const isUrl = /^[a-z][\w+.-]+:\/\/|^(data|blob):/i.test(location);
  return /^file:/i.test(location) || !(isUrl || options.fetch) ? nodeFiles() : undefined;
}

function openWhole(read: () => unknown): OpenFile {
  const reads = [read];
  return { read: () => Promise.resolve(reads.pop()?.()) };
}

function openStream(stream: unknown): OpenFile | undefined {
  if (has<ReadableStream<unknown>>(stream, 'getReader')) {
    const reader = stream.getReader();
    return { read: async () => (await reader.read()).value, close: () => reader.cancel() };
  }
  if (!has<AsyncIterable<unknown>>(stream, Symbol.asyncIterator)) return undefined;
  const chunks = stream[Symbol.asyncIterator]();
  return { read: async () => (await chunks.next()).value as unknown, close: () => chunks.return?.() };
}

function openResponse(response: Response): OpenFile {
  if (response.bodyUsed) throw new Error('the body of the response has been read already');
  const file = openStream(response.body) ?? openWhole(() => response.arrayBuffer());
  if (!response.ok) {
    closeQuietly(file);
    if (/^opaque/.test(response.type)) {
      throw new Error(
        "the response is opaque, so a page may not read it; fetch it without mode: 'no-cors' or redirect: 'manual', from a server that allows CORS",
      );
    }
    throw new Error(`HTTP ${String(response.status)} ${response.statusText}`.trim());
  }
  const headers = response.headers as Headers | undefined;
  const length = headers?.get('content-length') ?? '';
  const isEncoded = (headers?.get('content-encoding') ?? 'identity') !== 'identity';
  if (/^\d{1,15}$/.test(length) && !isEncoded) file.size = Number(length);
  return file;
}

/** jsdom's blobs have only this way. */
function readWithFileReader(blob: Blob): Promise<unknown> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onloadend = () => {
      if (reader.error) reject(reader.error);
      else resolve(reader.result);
    };
    reader.readAsArrayBuffer(blob);
  });
}

function openBlob(blob: Blob): OpenFile {
  const { stream, arrayBuffer } = blob as Partial<Blob>;
  const file =
    openStream(stream?.call(blob)) ?? openWhole(() => arrayBuffer?.call(blob) ?? readWithFileReader(blob));
  return { ...file, size: blob.size, isSizeExact: true };
}

async function openPath(files: NodeFiles, location: string): Promise<OpenFile> {
  const handle = await files.open(files.pathOf(location));
  const status = await handle.stat();
  const buffer = new Uint8Array(READ_BYTES);
  return {
    async read() {
      const { bytesRead } = await handle.read(buffer, 0, READ_BYTES, null);
      return bytesRead > 0 ? buffer.subarray(0, bytesRead) : undefined;
    },
    close: () => handle.close(),
    size: status.isFile() ? status.size : undefined,
    isSizeExact: true,
  };
}

/** A browser hides why a request failed, and for another origin the likeliest cause is CORS. */
async function fetchFrom(url: string, options: ReadOptions): Promise<Response> {
  try {
    return await (options.fetch ?? fetch)(url, { signal: options.signal ?? null });
  } catch (cause) {
    const { origin } = globalThis as { origin?: string };
    const isForeign = origin && /^(https?:)?\/\//i.test(url) && !url.startsWith(`${origin}/`);
    if (!isForeign || (cause as Error | undefined)?.name !== 'TypeError') throw cause;
    throw new Error(
      `${messageOf(cause)}; if the server is up, it must allow this page by CORS (Access-Control-Allow-Origin)`,
    );
  }
}

export async function openFile(source: unknown, options: ReadOptions): Promise<OpenFile> {
  if (typeof source === 'string') {
    const files = filesFor(source, options);
    if (files) return openPath(files, source);
    return openResponse(await fetchFrom(source, options));
  }
  const bytes = bytesOf(source);
  if (bytes) return { ...openWhole(() => bytes), size: bytes.length, isSizeExact: true };
  if (isResponse(source)) return openResponse(source);
  const file = isBlob(source) ? openBlob(source) : openStream(source);
  if (file) return file;
  throw new ReflexarcError(
    'structure',
    `a source is a URL, a Response, a stream, a Blob, bytes or an object of those; got ${tagOf(source)}`,
  );
}

/** Does not wait: a stalled stream may never answer, and one that failed has been reported. */
export function closeQuietly(file: OpenFile): void {
  Promise.resolve(file.close?.()).catch(() => undefined);
}
