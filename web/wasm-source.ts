// From wherever a WebAssembly module is to the compiled module, with errors that say what was there instead.
import { bytesOf, tagOf } from './arrays.js';
import { messageOf, ReflexarcError } from './errors.js';
import { nodeFiles } from './node.js';

export type WasmSource = string | URL | Response | PromiseLike<Response> | BufferSource | WebAssembly.Module;

/** @internal */
export interface Reading {
  fetch?: typeof fetch | undefined;
  signal?: AbortSignal | undefined;
  /** Whether bytes that start as a module and do not compile are the start of a good one. */
  isCut?(bytes: Uint8Array): boolean;
  /** Stands in for `WebAssembly.compile`, and so rules out compiling during the download. */
  compile?(bytes: BufferSource): Promise<WebAssembly.Module>;
}

/** @internal Why these bytes did not compile. */
export function refusal(
  source: BufferSource,
  name: string,
  cause: unknown,
  reading: Reading,
): ReflexarcError {
  const bytes = bytesOf(source) ?? new Uint8Array();
  const start = String.fromCharCode(...bytes.subarray(0, 64));
  if (reading.isCut?.(bytes)) return new ReflexarcError('truncated', `${name} is cut short`, { cause });
  if (start.startsWith('\0asm')) {
    const code = /Content.Security|CSP|disallowed/i.test(messageOf(cause)) ? 'unsupported' : 'format';
    return new ReflexarcError(code, `${name} does not compile: ${messageOf(cause)}`, { cause });
  }
  const found = /^(\xef\xbb\xbf)?\s*</.test(start)
    ? 'an HTML page'
    : start.includes('git-lfs')
      ? 'a Git LFS pointer'
      : 'other data';
  return new ReflexarcError('format', `${name}: expected a WebAssembly module, got ${found}`, { cause });
}

function checked(response: Response): Response {
  // An app's own scheme may answer with no status.
  if (response.ok || (response.status === 0 && !/opaque|error/.test(response.type))) return response;
  throw new Error(`HTTP status ${response.status}`);
}

/** Compiling overlaps the download. Undefined if that cannot be done, or fails. */
function compileStream(
  response: Response,
  reading: Reading,
): Promise<WebAssembly.Module | undefined> | undefined {
  if (reading.compile || response.headers.get('content-type') !== 'application/wasm') return undefined;
  return WebAssembly.compileStreaming?.(response).catch(() => undefined);
}

async function read(source: WasmSource, reading: Reading): Promise<BufferSource | WebAssembly.Module> {
  if (!isLocation(source)) {
    const response = checked((await source) as Response);
    return (await compileStream(response.clone(), reading)) ?? response.arrayBuffer();
  }
  const location = source.toString();
  // One letter before a colon is a drive.
  const files = /^(?!file:)[a-z][\w+.-]+:/i.test(location) || reading.fetch ? undefined : nodeFiles();
  if (files) return files.readFile(files.pathOf(location));
  const get = async () =>
    checked(await (reading.fetch ?? fetch)(location, { signal: reading.signal ?? null }));
  const response = await get();
  // If compiling fails, a second copy tells why: a clone would slow every start.
  return (
    (await compileStream(response, reading)) ?? (response.bodyUsed ? await get() : response).arrayBuffer()
  );
}

/** @internal */
export const isLocation = (source: unknown): source is string | URL => /^(String|URL)$/.test(tagOf(source));
/** @internal */
export const isModule = (source: unknown): boolean => tagOf(source) === 'WebAssembly.Module';

/** @internal `name` stands for a source that has no location. */
export async function compileSource(
  source: WasmSource,
  name: string,
  reading: Reading = {},
): Promise<WebAssembly.Module> {
  if (isLocation(source)) name = source.toString();
  let found = source;
  if (!isModule(source) && !bytesOf(source)) {
    const { then, headers } = Object(source) as Partial<Response & PromiseLike<Response>>;
    if (!isLocation(source) && !then && !headers) {
      const wanted = 'a URL, a Response, bytes or a WebAssembly.Module';
      throw new ReflexarcError('structure', `${name}: expected ${wanted}, got ${tagOf(source)}`);
    }
    found = await read(source, reading).catch((cause: unknown) => {
      throw new ReflexarcError('fetch', `cannot get ${name}: ${messageOf(cause)}`, { cause });
    });
  }
  if (isModule(found)) return found;
  return (reading.compile ?? WebAssembly.compile)(found as BufferSource).catch((cause: unknown) => {
    throw refusal(found as BufferSource, name, cause, reading);
  });
}
