// Files as people pack and serve them, and reads that are cut off.
const { createHash } = require('node:crypto');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const zlib = require('node:zlib');

const { createSession, nn } = require('reflexarc');

const { serveFixtures } = require('../support/file-server.js');
const { failure, fixture, withSession, zipOf } = require('./support.js');

const tools = withSession();
const bytesOf = (name) => fs.readFileSync(fixture(name));
const [model, data] = [bytesOf('onnx/external.onnx'), bytesOf('onnx/external.data')];
const companionsIn = (folder) =>
  Object.fromEntries(
    ['external.data', 'external-head.data'].map((name) => [folder + name, bytesOf(`onnx/${name}`)]),
  );

let server;
beforeEach(async () => (server = await serveFixtures()));
afterEach(() => server.close());

async function expectPolicy(source, options) {
  const weightsOf = async (...args) =>
    (await tools.session.load(...args)).namedVariables().get('head_w').get();
  expect(await weightsOf(source, options)).toEqual(await weightsOf(fixture('onnx/policy.onnx')));
}

describe('packed files', () => {
  test('a zip that holds a model and its companion, in folders', () =>
    expectPolicy(
      zipOf({
        'a/b/README.md': Buffer.from('hello'),
        ...companionsIn('a/b/'),
        'a/b/MODEL.ONNX': model,
        '__MACOSX/a/b/._MODEL.ONNX': data,
      }),
    ));

  test("a zip that holds an agent's zip, or a file of weights", async () => {
    expect((await tools.session.load(zipOf({ 'run/ppo.zip': bytesOf('sb3/ppo.zip') }))).name).toBe(
      'ActorCriticPolicy',
    );
    const weights = 'formats/safetensors/dtypes.safetensors';
    expect(await tools.session.readCheckpoint(zipOf({ 'w.safetensors': bytesOf(weights) }))).toEqual(
      await tools.session.readCheckpoint(fixture(weights)),
    );
  });

  test.each([
    [{ 'a.onnx': model, 'b.onnx': model }, /a\.onnx, b\.onnx/],
    [{ 'a.onnx': model }, /external.*not in the zip/],
    [{ 'notes.txt': data }, /notes\.txt/],
    [{ 'a.zip': zipOf({ 'b.zip': zipOf({ 'a.onnx': model }) }) }, /inside another/],
  ])('a zip that leaves no one model is refused: %#', (files, message) =>
    expect(tools.session.load(zipOf(files))).rejects.toEqual(failure('format', message)),
  );

  test('gzip of several members, with padding', async () => {
    const whole = bytesOf('onnx/policy.onnx');
    const members = [whole.subarray(0, 100), Buffer.alloc(0), whole.subarray(100)].map((part) =>
      zlib.gzipSync(part),
    );
    await expectPolicy(Buffer.concat([...members, Buffer.alloc(9)]));
    await expect(tools.session.load(Buffer.concat(members).subarray(0, -3))).rejects.toEqual(
      failure('truncated'),
    );
  });

  test('SHA256- in capitals', async () => {
    const whole = bytesOf('onnx/policy.onnx');
    await expectPolicy(whole, { integrity: `SHA256-${createHash('sha256').update(whole).digest('base64')}` });
    await expect(tools.session.load(whole, { integrity: 'SHA256-AAAA' })).rejects.toEqual(
      failure('checksum'),
    );
  });

  test('a checkpoint whose names are all in capitals', async () => {
    const { session } = tools;
    const files = await session.save({ w: session.variable([1, 2]) }, { format: 'tensorflow' });
    const renamed = Object.entries(files).flatMap(([name, bytes]) =>
      name.includes('.') ? [[name.toUpperCase(), bytes]] : [],
    );
    expect(await session.readCheckpoint(Object.fromEntries(renamed))).toEqual(
      await session.readCheckpoint(files),
    );
  });

  test('a folder under Node', async () => {
    const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'reflexarc-'));
    try {
      await expect(tools.session.load(folder)).rejects.toEqual(failure('fetch', /is a folder/));
      fs.writeFileSync(path.join(folder, 'm.onnx'), model);
      for (const [file, bytes] of Object.entries(companionsIn(`${folder}/`))) fs.writeFileSync(file, bytes);
      await expectPolicy(folder);
    } finally {
      fs.rmSync(folder, { recursive: true });
    }
  });
});

describe('the wasm option', () => {
  const built = (name) => fs.readFileSync(path.join(__dirname, '../../../dist', name));
  const core = built('reflexarc.wasm');
  afterEach(() => jest.restoreAllMocks());

  test.each([
    ['a Response', () => new Response(core), []],
    [
      'a promise of one',
      async () => new Response(core, { headers: { 'content-type': 'application/wasm' } }),
      [],
    ],
    ["an app's own scheme", () => 'app://-/lib/reflexarc.wasm', ['reflexarc.wasm', 'reflexarc-tflite.wasm']],
    [
      'a data URL, which has nothing beside it',
      () => 'data:application/wasm;base64,AA/reflexarc.wasm',
      ['reflexarc.wasm'],
    ],
  ])('may be %s', async (_, wasm, asked) => {
    const nameOf = (url) => url.split('/').at(-1);
    const fetch = jest
      .spyOn(globalThis, 'fetch')
      .mockImplementation(async (url) => new Response(built(nameOf(url))));
    const session = await createSession({ wasm: wasm() });
    expect((await session.load(bytesOf('tensorflow/lite/policy.tflite'))).origin.format).toBe('TFLite');
    expect(fetch.mock.calls.map(([url]) => nameOf(url))).toEqual(asked);
    session.close();
  });

  test('anything else is named', () =>
    expect(createSession({ wasm: new Blob([core]) })).rejects.toEqual(
      failure('structure', /a Response.*got Blob/),
    ));
});

describe('servers', () => {
  test('one that ignores the path does not give a model its own bytes for weights', async () => {
    const fetch = async () => new Response(model);
    await expect(tools.session.load('http://host.test/download?file=m.onnx', { fetch })).rejects.toEqual(
      failure('format', /object from file name to URL/),
    );
  });

  test('a folder written with %2F', async () => {
    await expectPolicy(server.url('onnx%2Fexternal.onnx?alt=media'));
    expect(server.requests.at(-1)).toBe('/onnx%2Fexternal.data?alt=media');
  });

  test('a redirect to a name that is a hash', async () => {
    server.routes.set('onnx/external.onnx', (response) =>
      response.writeHead(302, { location: '/blobs/9f2c?signature=1' }).end(),
    );
    server.routes.set('blobs/9f2c', (response) => response.end(model));
    const url = server.url('onnx/external.onnx');
    await expect(tools.session.load(fetch(url))).rejects.toEqual(failure('fetch', /pass the URL itself/));
    await expectPolicy(url);
  });

  test('an opaque response', () =>
    expect(tools.session.load({ ok: false, status: 0, type: 'opaque', body: null })).rejects.toEqual(
      failure('fetch', /opaque.*CORS/),
    ));

  test('a request to another origin that a browser has refused', async () => {
    globalThis.origin = 'http://page.test';
    const fetch = () => Promise.reject(new TypeError('Failed to fetch'));
    const error = await tools.session.load('http://other.test/m.onnx', { fetch }).catch((thrown) => thrown);
    delete globalThis.origin;
    expect(error).toEqual(failure('fetch', /Failed to fetch.*CORS/));
  });
});

test.each([
  ['.ort', Buffer.from('\x14\0\0\0ORTM and so on')],
  ['Barracuda', Buffer.from('\x10\0\0\0\0\0\0\0\x01\0\0\0\x03\0\0\0obs')],
  ['NAM', Buffer.from('{"version": "0.5.2", "architecture": "WaveNet", "config": {}, "weights": [0.5]}')],
  ['RTNeural', Buffer.from('{"in_shape": [null, null, 1], "layers": []}')],
  ['joblib', Buffer.from('\x80\x04\x95\0\0\0\0\0\0\0\0\x8c\x15sklearn.tree._classes\x94', 'latin1')],
  ['joblib', zlib.deflateSync(Buffer.from('\x80\x04 any pickle at all', 'latin1'))],
  ['GGUF', Buffer.from('GGUF\x03\0\0\0 and so on')],
  ['weights alone', bytesOf('formats/torch/weights.pt')],
  ['weights alone', bytesOf('formats/numpy/stored.npz')],
])('load names %s as such', (kind, bytes) =>
  expect(tools.session.load(bytes)).rejects.toEqual(failure('format', new RegExp(kind))),
);

test('a buffer that was transferred is refused', async () => {
  const bytes = Uint8Array.from(model);
  structuredClone(bytes.buffer, { transfer: [bytes.buffer] });
  for (const source of [bytes, bytes.buffer])
    await expect(tools.session.load(source)).rejects.toEqual(failure('structure', /transferred/));
});

describe('a stalled read', () => {
  /** Announces 8 MB of weights, gives a little of them, and then nothing. */
  function stalled() {
    const header = Buffer.from(
      JSON.stringify({ w: { dtype: 'F32', shape: [1 << 21], data_offsets: [0, 1 << 23] } }),
    );
    const start = Buffer.concat([
      Buffer.from(BigUint64Array.of(BigInt(header.length)).buffer),
      header,
      Buffer.alloc(4096),
    ]);
    const cancel = jest.fn();
    const stream = new ReadableStream({ start: (controller) => controller.enqueue(start), cancel });
    let onProgress;
    const started = new Promise((resolve) => (onProgress = resolve));
    return { stream, cancel, onProgress, started };
  }

  test('is cancelled and freed when a later restore overtakes it', async () => {
    const { session } = tools;
    const root = { w: session.variable([1, 2]) };
    const saved = await session.save(root);
    const { stream, cancel, onProgress, started } = stalled();
    const first = session.restore(root, stream, { onProgress }).catch((error) => error);
    await started;
    expect(session.memory().usedBytes).toBeGreaterThan(1 << 23);
    await session.restore(root, saved);
    expect(await first).toEqual(failure('aborted'));
    expect(cancel).toHaveBeenCalled();
    expect(session.memory().usedBytes).toBeLessThan(1 << 20);
  });

  test('is cancelled when the session closes', async () => {
    const { stream, cancel, onProgress, started } = stalled();
    const reading = tools.session.readCheckpoint(stream, { onProgress }).catch((error) => error);
    await started;
    tools.session.close();
    expect(await reading).toEqual(failure('closed'));
    expect(cancel).toHaveBeenCalled();
  });
});

describe('a file with tensors that cannot be read', () => {
  test.each(['mixed.pt', 'mixed-legacy.pt', 'mixed.safetensors', 'mixed.npz'])(
    '%s fails only a restore that needs one',
    async (name) => {
      const { session } = tools;
      const file = fixture(`formats/mixed/${name}`);
      const root = { w: session.variable([0, 0]) };
      await session.restore(root, file, { prefix: 'model.' });
      expect([...root.w.get().data]).toEqual([1, 2]);
      await expect(session.restore({ odd: root.w }, file, { prefix: 'other.' })).rejects.toEqual(
        failure('unsupported', /"other\.odd"/),
      );
      await expect(session.readCheckpoint(file)).rejects.toEqual(failure('unsupported', /"other\.odd"/));
    },
  );
});

test.each([2, 4])('tensors that plain pickle wrote, in protocol %d', async (protocol) => {
  const tensors = await tools.session.readCheckpoint(fixture(`formats/mixed/plain-${protocol}.pkl`));
  expect(
    Object.fromEntries(
      [...tensors].map(([key, { dtype, shape, data }]) => [key, [dtype, shape, Array.from(data, Number)]]),
    ),
  ).toEqual({
    whole: ['float32', [2, 3], [0, 1, 2, 3, 4, 5]],
    'views.0': ['float32', [3, 2], [0, 3, 1, 4, 2, 5]],
    'views.1': ['float32', [3], [3, 4, 5]],
    steps: ['int64', [], [200]],
  });
});

test.each(['safetensors', 'tensorflow'])(
  'layers attached one by one take their values from %s',
  async (format) => {
    const { session } = tools;
    const fill = (root, valueOf) => {
      root.inner = new nn.Module(session);
      for (let at = 0; at < 30; at++) root.inner[`layer${at}`] = { w: session.variable([valueOf(at)]) };
      return root;
    };
    const saved = await session.save(
      fill(new nn.Module(session), (at) => at + 1),
      { format },
    );
    const root = new nn.Module(session);
    const status = await session.restore(root, saved);
    fill(root, () => 0);
    root.extra = session.variable([0]);
    expect(Object.values(root.inner).map(({ w }) => w.get().data[0])).toEqual(
      Array.from({ length: 30 }, (_, at) => at + 1),
    );
    expect([status.restored.length, status.unused, status.missing]).toEqual([30, [], ['extra']]);
  },
);
