// `reflexarc/inline`: the same library with its wasm module embedded, for places that cannot fetch a file.
import { base64 } from 'reflexarc:embedded';

import { decodeBase64 } from './base64.js';
import { createSession as createSessionFrom } from './index.js';

export * from './index.js';

let bytes: Uint8Array<ArrayBuffer> | undefined;

export const createSession: typeof createSessionFrom = (options) =>
  createSessionFrom({ ...options, wasm: options?.wasm ?? (bytes ??= decodeBase64(base64)) });
