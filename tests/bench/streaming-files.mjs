// The same random weights in each format, made on the spot because they are too large to commit.
import zlib from 'node:zlib';

import { createSession, nn } from '../../dist/index.js';

/** Few and large, so that a second copy of one would show. */
const TENSORS = 4;

function fields(...pairs) {
  return Buffer.concat(
    pairs.map(([value, width]) => Buffer.from(BigUint64Array.of(BigInt(value)).buffer, 0, width)),
  );
}

/** With `sizesLast`, as PyTorch writes it: an entry's size and CRC follow its data. */
function zip(entries, { sizesLast = false, deflate = false } = {}) {
  const [parts, directory] = [[], []];
  let offset = 0;
  for (const [name, data] of entries) {
    const stored = deflate ? zlib.deflateRawSync(data) : data;
    const sizes = fields([zlib.crc32(data), 4], [stored.length, 4], [data.length, 4]);
    const header = (withSizes) => [
      fields([20, 2], [sizesLast ? 8 : 0, 2], [deflate ? 8 : 0, 2], [0, 4]),
      withSizes ? sizes : Buffer.alloc(12),
      fields([name.length, 2], [0, 2]),
    ];
    const entry = [Buffer.from('PK\x03\x04'), ...header(!sizesLast), Buffer.from(name), stored];
    if (sizesLast) entry.push(Buffer.from('PK\x07\x08'), sizes);
    directory.push(
      Buffer.from('PK\x01\x02\x14\0'),
      ...header(true),
      Buffer.alloc(10),
      fields([offset, 4]),
      Buffer.from(name),
    );
    parts.push(...entry);
    for (const part of entry) offset += part.length;
  }
  const listing = Buffer.concat(directory);
  const end = fields(
    [0x06054b50, 8],
    [entries.length, 2],
    [entries.length, 2],
    [listing.length, 4],
    [offset, 6],
  );
  return Buffer.concat([...parts, listing, end]);
}

/** A list of float32 vectors, whose storages are named by one digit. */
function torchPickle(count) {
  const size = `J${fields([count, 4]).toString('latin1')}`;
  const tensor = (_, key) =>
    `ctorch._utils\n_rebuild_tensor_v2\n((\x8c\x07storagectorch\nFloatStorage\n\x8c\x01${key}\x8c\x03cpu${size}tQK\0${size}\x85K\x01\x85\x89}tR`;
  return Buffer.from(`\x80\x04](${Array.from({ length: TENSORS }, tensor).join('')}e.`, 'latin1');
}

function npy(data) {
  const header = `{'descr': '<f4', 'fortran_order': False, 'shape': (${data.length / 4},), }\n`;
  return Buffer.concat([
    Buffer.from('\x93NUMPY\x01\0', 'latin1'),
    fields([header.length, 2]),
    Buffer.from(header),
    data,
  ]);
}

/** Gives each format's files by name, the one to open first. */
export async function makeFiles(megabytes) {
  const count = (megabytes * 1e6) / 4 / TENSORS;
  const values = new Float32Array(count).map(() => Math.random() - 0.5);
  const data = Buffer.from(values.buffer);
  const session = await createSession();
  const root = new nn.Module(session);
  root.weights = Array.from({ length: TENSORS }, () => session.variable(values));
  const storages = root.weights.map((_, key) => [`model/data/${key}`, data]);
  const arrays = root.weights.map((_, key) => [`${key}.npy`, npy(data)]);
  const pickle = ['model/data.pkl', torchPickle(count)];
  return {
    safetensors: await session.save(root),
    TensorFlow: await session.save(root, { format: 'tensorflow' }),
    'torch.save': { 'model.pt': zip([pickle, ...storages], { sizesLast: true }) },
    'TorchScript order': { 'script.pt': zip([...storages, pickle], { sizesLast: true }) },
    npz: { 'stored.npz': zip(arrays) },
    'npz, deflated': { 'deflated.npz': zip(arrays, { deflate: true }) },
  };
}
