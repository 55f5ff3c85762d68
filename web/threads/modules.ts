// Threads need no build of their own: both of their modules are the usual one with a few bytes changed.
import { bytesOf } from '../arrays.js';

const enum Section {
  Import = 2,
  Memory = 5,
  Export = 7,
  Data = 11,
  DataCount = 12,
}
const SHARED_WITH_MAXIMUM = 3;

type Bytes = Uint8Array<ArrayBuffer>;

const encoded = (value: number): number[] =>
  value < 128 ? [value] : [(value & 127) | 128, ...encoded(value >> 7)];
const named = (name: string) => [name.length, ...Array.from(name, (letter) => letter.charCodeAt(0))];

/** A number, and the bytes after it. */
function takeNumber(bytes: Bytes): [number, Bytes] {
  const digits = bytes.subarray(0, bytes.findIndex((byte) => byte < 128) + 1);
  return [digits.reduceRight((value, byte) => value * 128 + (byte & 127), 0), bytes.subarray(digits.length)];
}

function sectionsOf(module: Bytes): [id: Section, content: Bytes][] {
  const sections: [Section, Bytes][] = [];
  for (let rest = module.subarray(8); rest.length > 0;) {
    const [size, after] = takeNumber(rest.subarray(1));
    sections.push([rest[0] as Section, after.subarray(0, size)]);
    rest = after.subarray(size);
  }
  return sections;
}

/**
 * The session's module, whose memory is shared, and a worker's. That one imports the memory and leaves its data
 * alone, and exports only the table that holds the kernels, and the stack pointer.
 */
function modulesForThreads(original: Uint8Array): [session: Bytes, worker: Bytes] {
  const module = new Uint8Array(original);
  const sections = sectionsOf(module);
  const limits = sections.find(([id]) => id === Section.Memory)?.[1].subarray(1) ?? new Uint8Array(1);
  limits[0] = SHARED_WITH_MAXIMUM;

  const worker = new Uint8Array(module.length + 64);
  let length = 0;
  const put = (bytes: ArrayLike<number>) => worker.set(bytes, (length += bytes.length) - bytes.length);
  put(module.subarray(0, 8));
  for (const [id, kept] of sections) {
    let content: ArrayLike<number> = kept;
    if (id === Section.Memory || id === Section.Data || id === Section.DataCount) continue;
    if (id === Section.Export) content = [2, ...named('table'), 1, 0, ...named('stack'), 3, 0];
    if (id === Section.Import) {
      const [count, imports] = takeNumber(kept);
      content = [...encoded(count + 1), ...imports, 0, ...named('shared'), 2, ...limits];
    }
    put([id, ...encoded(content.length)]);
    put(content);
  }
  return [module, worker.subarray(0, length)];
}

/** For each module whose memory is shared, that of its workers. */
export const workerModules = new WeakMap<WebAssembly.Module, WebAssembly.Module>();

export async function compileForThreads(bytes: BufferSource): Promise<WebAssembly.Module> {
  // What is no module gets the usual error.
  if (!WebAssembly.validate(bytes)) return WebAssembly.compile(bytes);
  const [own, worker] = modulesForThreads(bytesOf(bytes) as Uint8Array);
  const module = await WebAssembly.compile(own);
  workerModules.set(module, await WebAssembly.compile(worker));
  return module;
}
