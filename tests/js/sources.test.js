const { createHash } = require('node:crypto');
const fs = require('node:fs');
const path = require('node:path');
const { pathToFileURL } = require('node:url');
const zlib = require('node:zlib');

const { createSession, ReflexarcError } = require('reflexarc');
const { FIXTURES, serveFixtures } = require('./support/file-server.js');

const WEIGHTS = 'formats/torch/weights.pt';
const INDEX = 'formats/tensorflow/objects.index';
const DATA = 'formats/tensorflow/objects.data-00000-of-00001';

const pathOf = (name) => path.join(FIXTURES, name);
const bytesOf = (name) => fs.readFileSync(pathOf(name));
const expectedIn = (folder) => JSON.parse(bytesOf(`${folder}/expected.json`));
const expectedOf = (name) => expectedIn(path.dirname(name))[path.basename(name)];
const sri = (bits, bytes) => `sha${bits}-${createHash(`sha${bits}`).update(bytes).digest('base64')}`;

let session, server;
beforeAll(async () => {
  [session, server] = await Promise.all([createSession(), serveFixtures()]);
});
afterAll(() => {
  session.close();
  server.close();
});
afterEach(() => {
  server.routes.clear();
  server.requests.length = 0;
});

/** In the form of expected.json. */
async function read(source, options) {
  const described = {};
  for (const [key, { dtype, shape, data }] of await session.readCheckpoint(source, options)) {
    const hash = createHash('sha256');
    if (dtype === 'string') for (const item of data) hash.update(item).update('\0');
    else hash.update(data);
    described[key] = `${dtype}[${shape.join(', ')}] ${hash.digest('hex').slice(0, 16)}`;
  }
  return described;
}

async function expectFailure(pending, code, ...words) {
  const error = await pending.then(
    () => 'accepted',
    (thrown) => thrown,
  );
  expect(error).toBeInstanceOf(ReflexarcError);
  expect(`${error.code}: ${error.message}`).toMatch(new RegExp(`^${code}: `));
  for (const word of words) expect(error.message).toContain(word);
}

/** A safetensors file of one tensor. */
function oneTensor(size) {
  const header = JSON.stringify({ x: { dtype: 'U8', shape: [size], data_offsets: [0, size] } });
  const file = Buffer.alloc(8 + header.length + size, 'abcdefg');
  file.writeBigUInt64LE(BigInt(header.length));
  file.write(header, 8);
  return file;
}

test.each(['torch', 'numpy', 'safetensors', 'tensorflow', 'hdf5', 'flax'])(
  'every %s fixture reads by URL and by path',
  async (folder) => {
    for (const [name, expected] of Object.entries(expectedIn(`formats/${folder}`))) {
      for (const source of [server.url(`formats/${folder}/${name}`), pathOf(`formats/${folder}/${name}`)]) {
        if (typeof expected === 'string') await expectFailure(read(source), expected, name);
        else expect(await read(source)).toEqual(expected);
      }
    }
  },
);

describe('kinds of source', () => {
  const bytes = bytesOf(WEIGHTS);
  const padded = new Uint8Array([1, 2, 3, ...bytes, 4]);
  test.each(
    Object.entries({
      URL: () => new URL(server.url(WEIGHTS)),
      'file URL': () => pathToFileURL(pathOf(WEIGHTS)),
      'data URL': () => `data:application/octet-stream;base64,${bytes.toString('base64')}`,
      Response: () => new Response(bytes),
      'promise of a Response': () => fetch(server.url(WEIGHTS)),
      'Response of a mock': () => ({ ok: true, arrayBuffer: async () => bytes }),
      ReadableStream: () => new Blob([bytes]).stream(),
      'Node stream': () => fs.createReadStream(pathOf(WEIGHTS), { highWaterMark: 100 }),
      Blob: () => new Blob([bytes]),
      'File with a misleading name': () => new File([bytes], 'weights.onnx'),
      ArrayBuffer: () => padded.buffer.slice(3, -1),
      'view at an offset': () => padded.subarray(3, -1),
      DataView: () => new DataView(padded.buffer, 3, bytes.length),
      'object with no telling name': () => ({ notes: Buffer.from('no model is in here'), model: bytes }),
    }),
  )('%s', async (_, make) => {
    expect(await read(make())).toEqual(expectedOf(WEIGHTS));
  });

  test.each([[undefined], [null], [42], [[1, 2]], [{}], [new Date()]])('%p is no source', async (source) => {
    await expectFailure(read(source), 'structure');
  });

  test.each([
    { maxbytes: 1 },
    { maxBytes: -1 },
    { onProgress: 1 },
    { signal: {} },
    { integrity: 'md5-AAAA' },
  ])('%p is refused', async (options) => {
    await expectFailure(read(bytes, options), 'structure', Object.keys(options)[0]);
  });
});

describe('companion files', () => {
  const file = (name) => new File([bytesOf(name)], path.basename(name));
  test.each(
    Object.entries({
      'a prefix URL': () => server.url('formats/tensorflow/objects'),
      'a prefix path': () => pathOf('formats/tensorflow/objects'),
      'a file URL': () => pathToFileURL(pathOf(INDEX)).href,
      'a Response': () => fetch(server.url(INDEX)),
      'an object': () => ({ [DATA]: server.url(DATA), [INDEX]: file(INDEX) }),
      'a Map': () => new Map([DATA, INDEX].map((name) => [name, bytesOf(name)])),
      'dropped files': () => [file(DATA), file(INDEX)],
    }),
  )('are found from %s', async (_, make) => {
    expect(await read(make())).toEqual(expectedOf(INDEX));
  });

  test('a prefix works where the server answers every unknown URL with the app', async () => {
    server.routes.set('formats/tensorflow/objects', (response) =>
      response.end('<!doctype html><title>app</title>'),
    );
    expect(await read(server.url('formats/tensorflow/objects'))).toEqual(expectedOf(INDEX));
  });

  test('go through the given fetch, with the query', async () => {
    const urls = [];
    await read(`/${INDEX}?v=2#top`, { fetch: (url) => (urls.push(url), fetch(server.url(url.slice(1)))) });
    expect(urls[1]).toBe(`/${DATA}?v=2`);
  });

  test('match whichever way an accent is spelt', async () => {
    const [index, ...shards] = [
      'model.safetensors.index.json',
      'part 1#é.safetensors',
      'part 2#é.safetensors',
    ];
    const files = [index, ...shards].map((name) => [
      name.normalize('NFD'),
      bytesOf(`formats/safetensors/${name}`),
    ]);
    expect(await read(new Map(files))).toEqual(expectedOf(`formats/safetensors/${index}`));
  });

  test('are named when missing', async () => {
    await expectFailure(read({ [INDEX]: bytesOf(INDEX) }), 'fetch', DATA);
    await expectFailure(read(file(INDEX)), 'fetch', path.basename(DATA));
  });

  test('entry chooses among equals', async () => {
    const files = { 'a.pt': bytesOf('formats/torch/bare.pt'), 'b.pt': bytesOf(WEIGHTS) };
    await expectFailure(read(files), 'structure', 'a.pt, b.pt');
    expect(await read(files, { entry: 'b.pt' })).toEqual(expectedOf(WEIGHTS));
  });

  test.each(['../secret', '/secret', 'a/../../secret', '..\\secret', '%2e%2e/secret', 'self'])(
    '%s is not fetched outside the folder',
    async (name) => {
      const index = JSON.stringify({ weight_map: { x: name === 'self' ? server.url('secret') : name } });
      server.routes.set('model/index.json', (response) => response.end(index));
      await expectFailure(read(server.url('model/index.json')), name.startsWith('%') ? 'fetch' : 'format');
      expect(server.requests.filter((url) => !url.startsWith('/model/'))).toEqual([]);
    },
  );
});

describe.each([
  [WEIGHTS, WEIGHTS],
  [INDEX, INDEX],
  [INDEX, DATA],
])('opening %s with a fault in %s', (entry, damaged) => {
  test.each([
    ['a 404', 'fetch', '404', (response) => response.writeHead(404).end('<html>')],
    ['a page', 'format', 'HTML', (response) => response.end('\n<!DOCTYPE html><html></html>')],
    [
      'a pointer',
      'format',
      'Git LFS',
      (response) => response.end('version https://git-lfs.github.com/spec/v1\n'),
    ],
    ['an empty body', 'truncated', '', (response) => response.end()],
    ['a missing byte', 'truncated', 'cut short', (response, bytes) => response.end(bytes.subarray(0, -1))],
    [
      'a changed byte',
      'checksum',
      'CRC',
      (response, bytes) => response.end(bytes.map((byte, at) => byte ^ (at === 130))),
    ],
    [
      'a dropped connection',
      'fetch',
      '',
      (response, bytes) => response.write(bytes.subarray(0, 50), () => response.destroy()),
    ],
  ])('%s gives %s', async (_, code, word, route) => {
    await read(server.url(entry));
    const { usedBytes } = session.memory();
    server.routes.set(damaged, route);
    await expectFailure(read(server.url(`${entry}?token=secret`)), code, `${damaged}: `, word);
    expect(session.memory().usedBytes - usedBytes).toBeLessThan(256);
  });
});

describe('progress', () => {
  const file = oneTensor(1_000_000);
  async function progressOf(source, options) {
    const events = [];
    await session.readCheckpoint(source, { ...options, onProgress: (event) => events.push(event) });
    events.forEach(({ loaded, total }, index) => {
      expect(loaded).toBeGreaterThanOrEqual(events[index - 1]?.loaded ?? 0);
      expect(loaded).toBeLessThanOrEqual(total ?? Infinity);
    });
    return events;
  }

  test('runs to the size of the file', async () => {
    const events = await progressOf(file);
    expect(events.length).toBeGreaterThan(2);
    expect(events.every(({ total }) => total === file.length)).toBe(true);
    expect(events.at(-1).loaded).toBe(file.length);
  });

  test('counts companions', async () => {
    const size = bytesOf(INDEX).length + bytesOf(DATA).length;
    expect((await progressOf(server.url(INDEX))).filter(({ total }) => total)).toEqual([
      { loaded: size, total: size },
    ]);
  });

  test.each([
    ['gzip', zlib.gzipSync],
    ['br', zlib.brotliCompressSync],
    [undefined, (body) => body],
  ])('has no total for encoding %s without a true length', async (encoding, encode) => {
    const body = encode(file);
    server.routes.set('big', (response) =>
      response
        .writeHead(200, encoding && { 'content-encoding': encoding, 'content-length': body.length })
        .end(body),
    );
    expect((await progressOf(server.url('big'))).at(-1)).toEqual({ loaded: file.length, total: undefined });
  });

  test('survives a length that is of the compressed body, as across origins', async () => {
    const events = await progressOf(new Response(file, { headers: { 'content-length': '300000' } }));
    expect(events.at(-1)).toEqual({ loaded: file.length, total: undefined });
  });
});

describe('signal', () => {
  test('that has fired stops the read before any request', async () => {
    await expectFailure(read(server.url(WEIGHTS), { signal: AbortSignal.abort() }), 'aborted', WEIGHTS);
    expect(server.requests).toEqual([]);
  });

  test('stops and cancels a stalled stream', async () => {
    const cancel = jest.fn();
    const stream = new ReadableStream({
      start: (sink) => sink.enqueue(bytesOf(WEIGHTS).subarray(0, 600)),
      cancel,
    });
    await expectFailure(read(stream, { signal: AbortSignal.timeout(20) }), 'aborted');
    expect(cancel).toHaveBeenCalled();
  });

  test('stops a read from one buffer', async () => {
    const controller = new AbortController();
    const onProgress = jest.fn(() => controller.abort());
    await expectFailure(read(oneTensor(1e6), { signal: controller.signal, onProgress }), 'aborted');
    expect(onProgress).toHaveBeenCalledTimes(1);
  });

  test('closing the session stops a read', async () => {
    const other = await createSession();
    await expectFailure(other.readCheckpoint(oneTensor(1e6), { onProgress: () => other.close() }), 'closed');
  });
});

describe('integrity', () => {
  test.each([256, 384, 512])('SHA-%i agrees with Node at every length around its blocks', async (bits) => {
    for (let size = 0; size < 270; size++) {
      const file = oneTensor(size);
      expect((await session.readCheckpoint(file, { integrity: sri(bits, file) })).size).toBe(1);
    }
  });

  test('takes any of the strongest hashes', async () => {
    const bytes = bytesOf(WEIGHTS);
    await read(bytes, { integrity: `${sri(256, 'x')} ${sri(384, 'x')}\n${sri(384, bytes)}?option` });
    await expectFailure(
      read(bytes, { integrity: `${sri(256, bytes)} ${sri(512, 'x')}` }),
      'checksum',
      'SHA-512',
    );
  });

  test('is blamed for damage that also breaks the parse', async () => {
    const file = oneTensor(2000);
    const integrity = sri(256, file);
    await expectFailure(read(file.fill('!', 12, 20), { integrity }), 'checksum');
  });

  test('by name covers every file', async () => {
    const integrity = { 'objects.index': sri(256, bytesOf(INDEX)) };
    await expectFailure(read(server.url(INDEX), { integrity }), 'checksum', DATA);
    integrity[path.basename(DATA)] = sri(256, bytesOf(DATA));
    expect(await read(server.url(INDEX), { integrity })).toEqual(expectedOf(INDEX));
  });
});

describe('size', () => {
  test('maxBytes stops a stream that never ends, and a gzip bomb', async () => {
    const file = oneTensor(900_000);
    const endless = new ReadableStream({
      start: (sink) => sink.enqueue(bytesOf(WEIGHTS)),
      pull: (sink) => sink.enqueue(file),
    });
    await expectFailure(read(endless, { maxBytes: 5e6 }), 'limit', 'maxBytes');
    await expectFailure(read(zlib.gzipSync(file), { maxBytes: 100_000 }), 'limit');
  });

  test('a size that a small file declares is not allocated', async () => {
    const other = await createSession();
    const start = oneTensor(50e6).subarray(0, 1000);
    server.routes.set('start', (response) => response.end(start));
    for (const source of [start, server.url('start'), new Response(start.subarray(0, 200))]) {
      await expectFailure(other.readCheckpoint(source), 'truncated');
    }
    expect(other.memory().heapBytes).toBeLessThan(20e6);
    other.close();
  });

  test('a large file needs no second copy, and shares the event loop', async () => {
    const other = await createSession();
    const size = 60e6;
    const file = oneTensor(size);
    let turns = 0;
    const timer = setInterval(() => turns++, 1);
    const { data } = (await other.readCheckpoint(file)).get('x');
    clearInterval(timer);
    expect(file.subarray(-size).equals(data)).toBe(true);
    expect(other.memory().heapBytes).toBeLessThan(1.1 * size + 8e6);
    expect(turns).toBeGreaterThan(0);
    other.close();
  });
});

test('load tells a file of weights from a model', async () => {
  for (const name of [WEIGHTS, INDEX])
    await expectFailure(session.load(pathOf(name)), 'format', name, 'restore');
});
