import { ARRAY_OF_DTYPE } from './arrays.js';
import type { Bridge, Handle } from './bridge.js';
import { Transfer } from './download.js';
import { ReflexarcError } from './errors.js';
import { filesOf } from './folder.js';
import type { LoadOptions, ReadOptions, Source, StoredTensor } from './source.js';

export const READ_OPTIONS = ['onProgress', 'signal', 'fetch', 'integrity', 'maxBytes', 'entry'];

const MODEL_OPTIONS = ['state', 'signature', 'inputs', 'outputs', 'inputSpec', 'channelsFirst'];

const COPY_BYTES = 1 << 20;

type StoredEntry = [key: string, dtype: string, shape: number[], data: number | { data: Uint8Array }[]];

function allowOnly(options: object, names: string[]): void {
  for (const [name, value] of Object.entries(options)) {
    if (value !== undefined && !names.includes(name)) {
      throw new ReflexarcError('structure', `unknown option "${name}"; the options are: ${names.join(' ')}`);
    }
  }
}

/** Gives the handle of a StoredCheckpoint, which the caller must release. */
export async function readStored(bridge: Bridge, transfer: Transfer, source: Source): Promise<Handle> {
  const download = await transfer.read(source, 'checkpoint');
  try {
    return bridge.call('download.takeCheckpoint', download) as Handle;
  } finally {
    download.release();
  }
}

async function copyOut(
  bridge: Bridge,
  transfer: Transfer,
  [key, dtype, shape, place]: StoredEntry,
): Promise<unknown> {
  if (typeof place !== 'number') return place.map(({ data }) => data);
  let data;
  try {
    data = new (ARRAY_OF_DTYPE[dtype] ?? Uint8Array)(shape.reduce((count, size) => count * size, 1));
  } catch (cause) {
    throw new ReflexarcError('limit', `${transfer.pacer.label}: out of memory for "${key}"`, { cause });
  }
  for (let at = 0; at < data.byteLength; at += COPY_BYTES) {
    if (at > 0) await transfer.pacer.breathe();
    const count = Math.min(COPY_BYTES, data.byteLength - at);
    new Uint8Array(data.buffer, at).set(new Uint8Array(bridge.memory.buffer, place + at, count));
  }
  return data;
}

export async function readCheckpoint(
  bridge: Bridge,
  source: Source,
  options?: ReadOptions,
): Promise<Map<string, StoredTensor>> {
  allowOnly((options ??= {}), READ_OPTIONS);
  const transfer = new Transfer(bridge, options);
  const stored = await readStored(bridge, transfer, source);
  try {
    const tensors = new Map<string, StoredTensor>();
    for (let index = 0; ; index++) {
      const entry = bridge.call('storedEntry', stored, index) as StoredEntry | null;
      if (!entry) return tensors;
      const [key, dtype, shape] = entry;
      tensors.set(key, { dtype, shape, data: await copyOut(bridge, transfer, entry) } as StoredTensor);
      await transfer.pacer.breathe();
    }
  } finally {
    stored.release();
  }
}

/** Gives the network as the bridge wraps it. */
export async function load(bridge: Bridge, source: Source, options?: LoadOptions): Promise<unknown> {
  allowOnly((options ??= {}), [...READ_OPTIONS, ...MODEL_OPTIONS, 'normalize']);
  const { normalize, signal, fetch, maxBytes } = options;
  // A promise that fails while the model is still on its way is reported when its turn comes.
  Promise.resolve(normalize).catch(() => undefined);
  const chosen = Object.entries(options).filter(([name]) => MODEL_OPTIONS.includes(name));
  const transfer = new Transfer(bridge, options, {
    model: { ...Object.fromEntries(chosen), normalize: normalize ? true : undefined },
  });
  const model = await transfer.read(source, 'model');
  let normalizer: Handle | undefined;
  try {
    if (normalize) {
      const entry = typeof normalize === 'string' && filesOf(source)?.has(normalize) ? normalize : undefined;
      const attachment = new Transfer(bridge, { signal, fetch, maxBytes, entry });
      normalizer = await attachment.read(entry ? source : normalize, 'attachment');
    }
    const network = bridge.call('download.takeNetwork', model, normalizer);
    if (typeof network !== 'string') return network;
    await transfer.attach(model, network);
    return bridge.call('download.takeNetwork', model);
  } finally {
    model.release();
    normalizer?.release();
  }
}
