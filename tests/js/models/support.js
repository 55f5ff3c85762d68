const path = require('node:path');
const zlib = require('node:zlib');

const { createSession } = require('reflexarc');

const { onnxFile } = require('../support/onnx-writer.js');

const fixture = (name) => path.join(__dirname, '../../fixtures', name);
const closeTo = (values, digits = 5) => Array.from(values, (value) => expect.closeTo(value, digits));
const failure = (code, message = /./) =>
  expect.objectContaining({ code, message: expect.stringMatching(message) });

/** Gives each test a session of its own, and ways to load the description of an ONNX file in it. */
function withSession() {
  const tools = {
    load: (description, options) => tools.session.load(onnxFile(description), options),
    callableOf: async (description, options) =>
      tools.session.makeCallable(await tools.load(description, options)),
  };
  beforeEach(async () => (tools.session = await createSession({ seed: 1 })));
  afterEach(() => tools.session.close());
  return tools;
}

/** A zip of deflated entries, from an object from path to bytes. */
function zipOf(files) {
  const fields = (...values) =>
    Buffer.concat(
      values.map(([value, width]) => Buffer.from(BigUint64Array.of(BigInt(value)).buffer, 0, width)),
    );
  const [entries, directory] = [[], []];
  for (const [name, bytes] of Object.entries(files)) {
    const packed = zlib.deflateRawSync(bytes);
    const crc = zlib.gzipSync(bytes).subarray(-8).readUInt32LE(0);
    const about = fields(
      [20, 2],
      [0, 2],
      [8, 2],
      [0, 4],
      [crc, 4],
      [packed.length, 4],
      [bytes.length, 4],
      [name.length, 4],
    );
    const place = fields([0, 2], [0, 8], [Buffer.concat(entries).length, 4]);
    directory.push(Buffer.from('PK\x01\x02\x14\0'), about, place, Buffer.from(name));
    entries.push(Buffer.from('PK\x03\x04'), about, Buffer.from(name), packed);
  }
  const [front, back] = [Buffer.concat(entries), Buffer.concat(directory)];
  const count = Object.keys(files).length;
  const end = fields([0, 4], [count, 2], [count, 2], [back.length, 4], [front.length, 4], [0, 2]);
  return Buffer.concat([front, back, Buffer.from('PK\x05\x06'), end]);
}

module.exports = { closeTo, failure, fixture, withSession, zipOf };
