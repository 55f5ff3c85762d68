// Copies of a model's file in which one whole number is extreme, and the rest is still well formed.
const { inflateRawSync } = require('node:zlib');

const { zipOf } = require('../models/support.js');
const { varint } = require('../support/onnx-writer.js');

// Each function gives a list of edits. An edit takes the new number, and gives the new bytes.

const spliced = (bytes, from, to, part) => Buffer.concat([bytes.subarray(0, from), part, bytes.subarray(to)]);

/** The same edits, on something that holds what they make. */
const within = (edits, wrap) => edits.map((edit) => (number) => wrap(edit(number)));

/** Small little-endian integers, which are likely to be sizes and axes. */
function inWords(bytes, width = 4) {
  const starts = Array.from({ length: Math.floor(bytes.length / width) }, (_, at) => at * width);
  return starts
    .filter((at) => bytes.readInt32LE(at) !== 0 && Math.abs(bytes.readInt32LE(at)) < 8)
    .map(
      (at) => (number) =>
        spliced(bytes, at, at + width, Buffer.from(BigInt64Array.of(BigInt(number)).buffer, 0, width)),
    );
}

/** Null unless the bytes are one protobuf message. */
function fieldsOf(bytes) {
  let at = 0;
  const next = () => (bytes[at++] >= 128 ? (bytes[at - 1] & 127) + 128 * next() : bytes[at - 1]);
  const fields = [];
  while (at < bytes.length) {
    const tag = next();
    const start = at;
    if (!(tag >= 8) || ![0, 2, 5].includes(tag & 7)) return null;
    const length = (tag & 7) === 5 ? 4 : (tag & 7) === 2 ? next() : 0 * next();
    fields.push({ tag, start, body: bytes.subarray(at, (at += length)), end: at });
  }
  return at === bytes.length ? fields : null;
}

/** `isWanted` takes the path of a field, as in `7.1.5.3`. */
function inProtobuf(bytes, isWanted, path = []) {
  return (fieldsOf(bytes) ?? []).flatMap(({ tag, start, body, end }) => {
    const place = [...path, tag >> 3];
    const kind = isWanted(place.join('.'));
    const put = (part) => spliced(bytes, start, end, part);
    if ((tag & 7) === 0) return kind ? [(number) => put(varint(number))] : [];
    if ((tag & 7) !== 2) return [];
    const packed = () =>
      Array.from(body.keys(), (at) => (number) => spliced(body, at, at + 1, varint(number))).filter(
        (_, at) => body[at] < 128 && !(body[at - 1] >= 128),
      );
    const edits =
      kind === 'packed' ? packed() : kind ? inWords(body, kind) : inProtobuf(body, isWanted, place);
    return within(edits, (part) => put(Buffer.concat([varint(part.length), part])));
  });
}

/** The integers of attributes, and the contents of tensors. */
const inOnnx = (bytes) =>
  inProtobuf(bytes, (path) => (/\.1\.5\.[38]$/.test(path) ? 'packed' : /\.5\.9$/.test(path) && 8));
const inGraphDef = (bytes) =>
  inProtobuf(bytes, (path) =>
    /\.5\.2\.(3|1\.3|8\.7|8\.10|8\.2\.2\.1)$/.test(path) ? 'packed' : /\.5\.2\.8\.4$/.test(path) && 4,
  );

function inText(bytes, pattern = /(?<=[ :,[(])-?\d+(?=[\s,\])}])/g) {
  return [...bytes.toString('latin1').matchAll(pattern)].map(
    ({ 0: digits, index }) =>
      (number) =>
        spliced(bytes, index, index + digits.length, Buffer.from(String(number))),
  );
}

const [BININT1, LONG1, TUPLES] = [0x4b, 0x8a, [0x85, 0x86, 0x87]];

/** The shapes in the pickles that Stable-Baselines3 keeps its spaces in. */
function inSpaces(bytes) {
  const pickles = bytes.toString('latin1').matchAll(/(?<=_space": \{[^}]*":serialized:": ")[^"]+/g);
  return [...pickles].flatMap(({ 0: text, index }) => {
    const pickle = Buffer.from(text, 'base64');
    const long = (number) =>
      Buffer.from([LONG1, 8, ...new Uint8Array(BigInt64Array.of(BigInt(number)).buffer)]);
    const edits = [...pickle.keys()]
      .filter((at) => pickle[at] === BININT1 && pickle[at + 1] > 0 && TUPLES.includes(pickle[at + 2]))
      .map((at) => (number) => spliced(pickle, at, at + 2, long(number)));
    return within(edits, (part) =>
      spliced(bytes, index, index + text.length, Buffer.from(part.toString('base64'))),
    );
  });
}

function entriesOf(zip) {
  const entries = {};
  let at = zip.readUInt32LE(zip.lastIndexOf('PK\x05\x06') + 16);
  while (zip.toString('latin1', at, at + 4) === 'PK\x01\x02') {
    const [nameBytes, extraBytes, commentBytes] = [28, 30, 32].map((field) => zip.readUInt16LE(at + field));
    const head = zip.readUInt32LE(at + 42);
    const start = head + 30 + zip.readUInt16LE(head + 26) + zip.readUInt16LE(head + 28);
    const stored = zip.subarray(start, start + zip.readUInt32LE(at + 20));
    entries[zip.toString('latin1', at + 46, at + 46 + nameBytes)] = zip[at + 10]
      ? inflateRawSync(stored)
      : stored;
    at += 46 + nameBytes + extraBytes + commentBytes;
  }
  return entries;
}

/** The edits that `find` has for the entries whose names match. */
const inZip = (names, find) => (zip) => {
  const entries = entriesOf(zip);
  return Object.keys(entries)
    .filter((name) => names.test(name))
    .flatMap((name) => within(find(entries[name]), (part) => zipOf({ ...entries, [name]: part })));
};

module.exports = { inGraphDef, inOnnx, inSpaces, inText, inWords, inZip };
