import zlib from 'node:zlib';

import type { Session } from 'reflexarc';

import type { Flat } from './tensors.js';

/** NumPy's names, little-endian. */
const DESCRIPTORS: Record<string, string> = {
  float32: '<f4',
  float64: '<f8',
  int8: '|i1',
  uint8: '|u1',
  int32: '<i4',
  int64: '<i8',
  bool: '|b1',
};

/** The arrays of an npz, or of any other checkpoint, in the file's order. */
export async function readArrays(session: Session, file: string): Promise<Map<string, Flat>> {
  const arrays = await session.readCheckpoint(file);
  for (const [name, { dtype }] of arrays) {
    if (['string', 'float16', 'bfloat16'].includes(dtype)) {
      throw new Error(`${file}: "${name}" is ${dtype}; save it as float32 or as integers`);
    }
  }
  return arrays as Map<string, Flat>;
}

/** Little-endian integers, each as `[bytes, value]`. */
function integers(...fields: [number, number][]): Buffer {
  return Buffer.concat(
    fields.map(([bytes, value]) => {
      const field = Buffer.alloc(bytes);
      field.writeUIntLE(value, 0, bytes);
      return field;
    }),
  );
}

function npyOf({ dtype, shape, data }: Flat): Buffer {
  const sizes = shape.map((size) => `${size},`).join(' ');
  const header = `{'descr': '${DESCRIPTORS[dtype]}', 'fortran_order': False, 'shape': (${sizes})}`;
  // The data starts at a multiple of 64 bytes, and 10 come before the header.
  const padded = `${header.padEnd(64 * Math.ceil((header.length + 11) / 64) - 11)}\n`;
  return Buffer.concat([
    Buffer.from('\x93NUMPY\x01\x00', 'latin1'),
    integers([2, padded.length]),
    Buffer.from(padded),
    new Uint8Array(data.buffer, data.byteOffset, data.byteLength),
  ]);
}

/** What `numpy.savez` writes: a zip of npy files, not compressed. */
export function npzOf(arrays: Map<string, Flat>): Buffer {
  const [VERSION, UTF8_NAMES, YEAR_1980] = [20, 0x800, 0x21_0000];
  const members: Buffer[] = [];
  const listing: Buffer[] = [];
  let offset = 0;
  for (const [key, array] of arrays) {
    const [name, npy] = [Buffer.from(`${key}.npy`), npyOf(array)];
    const kind = integers([2, VERSION], [2, UTF8_NAMES], [2, 0], [4, YEAR_1980]);
    const sizes = integers([4, zlib.crc32(npy)], [4, npy.length], [4, npy.length], [2, name.length], [2, 0]);
    const member = Buffer.concat([Buffer.from('PK\x03\x04'), kind, sizes, name, npy]);
    members.push(member);
    listing.push(
      Buffer.from('PK\x01\x02'),
      integers([2, VERSION]),
      kind,
      sizes,
      Buffer.alloc(10),
      integers([4, offset]),
      name,
    );
    offset += member.length;
  }
  const directory = Buffer.concat(listing);
  const end = integers(
    [4, 0],
    [2, arrays.size],
    [2, arrays.size],
    [4, directory.length],
    [4, offset],
    [2, 0],
  );
  return Buffer.concat([...members, directory, Buffer.from('PK\x05\x06'), end]);
}
