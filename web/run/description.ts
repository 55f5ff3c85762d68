import { ReflexarcError } from '../errors.js';
import type { Dtype, Shape } from '../tensor.js';

// The custom section of a compiled file. docs/compiled-interface.md is the contract.

/** @internal */
export const INTERFACE_VERSION = 1;
const SECTION = 'reflexarc';

/** @internal What data must fit. */
export interface Declared {
  /** For messages. */
  name: string;
  dtype: Dtype;
  /** What flat data fills. */
  shape: Shape;
  /** The dtypes of typed data that widen to it. */
  accepts: string[];
  optional?: boolean;
  /** The dtype whose bits bare 16-bit words are. */
  words?: string | null;
}

/** @internal The three nests have the numbers of their leaves as leaves. */
export interface Description {
  version: number;
  name: string;
  arguments: unknown;
  results: unknown;
  state: unknown;
  positional: boolean;
  bareKey: string;
  allowInputDowncast: boolean;
  inputs: Declared[];
  states: (Declared & { batchAxis: number })[];
  outputs: (Dtype | null)[];
  inputSpec: unknown;
  outputSpec: unknown;
  metadata: Record<string, unknown>;
}

/** @internal Of ASCII: an AudioWorklet has no TextDecoder. */
export const textOf = (bytes: Uint8Array): string =>
  Array.from(bytes, (byte) => String.fromCharCode(byte)).join('');

/** @internal */
export function descriptionOf(module: WebAssembly.Module, name: string): Description {
  const [section] = WebAssembly.Module.customSections(module, SECTION);
  let description: Partial<Description> | undefined;
  try {
    description = (section && JSON.parse(textOf(new Uint8Array(section)))) as typeof description;
  } catch {
    // Refused below.
  }
  const version = description?.version;
  if (typeof version !== 'number') {
    throw new ReflexarcError('format', `${name} is WebAssembly, but not a model that reflexarc compiled`);
  }
  if (version > INTERFACE_VERSION) {
    const versions = `version ${version} of the interface, and this loader knows ${INTERFACE_VERSION}`;
    throw new ReflexarcError('unsupported', `${name} has ${versions}: update reflexarc`);
  }
  return description as Description;
}

/** @internal Whether these bytes start as a compiled file does, and end before its last section does. */
export function isCut(bytes: Uint8Array): boolean {
  const DATA_SECTION = 11;
  const start = textOf(bytes.subarray(0, 24));
  if (!'\0asm'.startsWith(start.slice(0, 4)) || (start.length === 24 && !start.includes(SECTION)))
    return false;
  for (let at = 8; at < bytes.length;) {
    const id = bytes[at++];
    let size = 0;
    for (let scale = 1, byte = 128; byte >= 128; scale *= 128)
      size += ((byte = bytes[at++] ?? 0) & 127) * scale;
    at += size;
    if (id === DATA_SECTION) return at > bytes.length || size === 0;
  }
  return true;
}
