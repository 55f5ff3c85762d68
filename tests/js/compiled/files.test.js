// Where a compiled file comes from, and what comes instead of one.
const fs = require('node:fs');
const path = require('node:path');
const { pathToFileURL } = require('node:url');

const { ReflexarcError } = require('reflexarc');
const { load, loadSync } = require('reflexarc/run');

const { FIXTURES, serveFixtures } = require('../support/file-server.js');
const { noise, open, outcomeOf } = require('./support.js');

const NAME = 'compiled/version-1.wasm';
const file = path.join(FIXTURES, NAME);
const bytes = fs.readFileSync(file);

let server;
beforeAll(async () => (server = await serveFixtures()));
afterAll(() => server.close());

test('a file of version 1 still acts as its agent does', async () => {
  const session = await open();
  const act = session.makeCallable(await session.load(path.join(FIXTURES, 'sb3/recurrent.zip')));
  const obs = (rows) => ({ obs: noise(rows * act.inputSpec.obs.shape[1], rows) });
  const episode = (f) => {
    const results = [f(obs(3)), f.reindex([2, -1]), f(obs(2)), f.reset([1]), f(obs(2))].filter(Boolean);
    const state = f.state;
    f.state = state;
    return [...results.map(({ action }) => action), f(obs(2)).action, ...state].flatMap(({ data }) =>
      Array.from(data, Number),
    );
  };
  const model = loadSync(bytes);
  expect(episode(model)).toEqual(episode(act).map((value) => expect.closeTo(value, 5)));
  expect(model.inputSpec).toEqual(act.inputSpec);
  expect(WebAssembly.Module.imports(new WebAssembly.Module(bytes))).toEqual([]);
  session.close();
});

test.each([
  ['a path', () => [file]],
  ['a file URL', () => [pathToFileURL(file)]],
  ['a URL', () => [server.url(NAME)]],
  ['a Response', () => [new Response(bytes, { headers: { 'content-type': 'application/wasm' } })]],
  ['a promise of a Response', () => [fetch(server.url(NAME))]],
  ['a fetch of its own', () => ['app://policy', { fetch: async () => new Response(bytes) }]],
  ['an ArrayBuffer', () => [new Uint8Array(bytes).buffer]],
  ['a module', () => [new WebAssembly.Module(bytes)]],
])('it loads from %s', async (_, source) => {
  expect((await load(...source())).inputSpec).toEqual(loadSync(bytes).inputSpec);
});

test('a file that is cut anywhere is truncated', () => {
  const everyFew = Array.from({ length: 400 }, (_, i) => Math.floor((i * bytes.length) / 400));
  const codes = [...Array(40).keys(), ...everyFew, bytes.length - 1]
    .filter((length) => length !== 8)
    .map((length) => outcomeOf(() => loadSync(bytes.subarray(0, length))));
  expect(new Set(codes)).toEqual(new Set(['throws truncated']));
});

test.each([
  ['an HTML page', '<!doctype html><p>the app', 'format', /HTML page/],
  ['a Git LFS pointer', 'version https://git-lfs.github.com/spec/v1\n', 'format', /LFS/],
  [
    'an ONNX file',
    fs.readFileSync(path.join(FIXTURES, 'onnx/policy.onnx')),
    'format',
    /expected a WebAssembly/,
  ],
  [
    'another wasm file',
    fs.readFileSync(path.join(FIXTURES, '../../dist/reflexarc.wasm')),
    'format',
    /not a model/,
  ],
  ['half a file', bytes.subarray(0, bytes.length / 2), 'truncated', /cut short/],
  [
    'a newer version',
    Buffer.from(bytes.toString('latin1').replace('"version":1', '"version":9'), 'latin1'),
    'unsupported',
    /version 9/,
  ],
])('%s has its own error', async (_, body, code, message) => {
  server.routes.set('other.wasm', (response) =>
    response.writeHead(200, { 'content-type': 'application/wasm' }).end(body),
  );
  const error = await load(server.url('other.wasm')).catch((thrown) => thrown);
  expect([error instanceof ReflexarcError, error.code]).toEqual([true, code]);
  expect(error.message).toMatch(message);
  expect(error.message).toContain('other.wasm');
  expect(outcomeOf(() => loadSync(Buffer.from(body)))).toBe(`throws ${code}`);
});

test('a missing file, a signal and bad arguments', async () => {
  const codeOf = (...args) => load(...args).catch((error) => error.code);
  server.routes.set('slow.wasm', (response) => response.writeHead(200).write(bytes.subarray(0, 99)));
  expect(await codeOf(server.url('missing.wasm'))).toBe('fetch');
  expect(await codeOf(path.join(FIXTURES, 'missing.wasm'))).toBe('fetch');
  expect(await codeOf(server.url('slow.wasm'), { signal: AbortSignal.timeout(20) })).toBe('aborted');
  expect(await codeOf(bytes, { signal: AbortSignal.abort() })).toBe('aborted');
  expect(await codeOf(undefined)).toBe('structure');
  expect(await codeOf(bytes, { seed: 0.5 })).toBe('structure');
  expect(await codeOf(bytes, { sead: 1 })).toBe('structure');
  expect(outcomeOf(() => loadSync(file))).toBe('throws structure');
});

test('session.load never runs such a file', async () => {
  const session = await open();
  await expect(session.load(bytes)).rejects.toMatchObject({ code: 'format' });
  session.close();
});
