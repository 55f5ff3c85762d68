// What every read promises holds too for a format whose importer is an add-on.
const { createHash } = require('node:crypto');
const fs = require('node:fs');
const { gzipSync } = require('node:zlib');

const { createSession } = require('reflexarc');

const { failure, fixture, withSession, zipOf } = require('./support.js');

const tools = withSession();
const FILES = [
  ['TorchScript', 'torch/files/Policy-scripted.pt'],
  ['torch.export', 'torch/files/Policy-exported.pt2'],
  ['Keras', 'keras/keras3/policy.keras'],
  ['GraphDef', 'tensorflow/graphs/policy.pb'],
  ['TFLite', 'tensorflow/lite/policy.tflite'],
];

const weightsOf = (model) => [...model.namedVariables()].map(([name, variable]) => [name, variable.get()]);

async function* inChunks(bytes, size) {
  for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
}

describe.each(FILES)('%s', (format, name) => {
  const bytes = fs.readFileSync(fixture(name));

  test('reads the same in small chunks, gzipped and zipped', async () => {
    const whole = await tools.session.load(bytes);
    expect([whole.origin.format, weightsOf(whole).length > 0]).toEqual([format, true]);
    for (const source of [inChunks(bytes, 7), gzipSync(bytes), zipOf({ [`run/${name}`]: bytes })]) {
      expect(weightsOf(await tools.session.load(source))).toEqual(weightsOf(whole));
    }
  });

  test('reports progress, and stops when it is aborted', async () => {
    const [seen, controller] = [[], new AbortController()];
    await tools.session.load(inChunks(bytes, 600), { onProgress: ({ loaded }) => seen.push(loaded) });
    expect([seen.length > 2, seen.at(-1)]).toEqual([true, bytes.length]);
    const options = {
      signal: controller.signal,
      onProgress: ({ loaded }) => loaded > 600 && controller.abort(),
    };
    await expect(tools.session.load(inChunks(bytes, 600), options)).rejects.toEqual(failure('aborted'));
  });

  test('keeps to maxBytes and integrity', async () => {
    const { session } = tools;
    await expect(session.load(inChunks(bytes, 600), { maxBytes: bytes.length - 1 })).rejects.toEqual(
      failure('limit'),
    );
    const hashOf = (content) => `sha256-${createHash('sha256').update(content).digest('base64')}`;
    await session.load(bytes, { integrity: hashOf(bytes), maxBytes: 1 << 20 });
    await expect(session.load(bytes, { integrity: hashOf('another') })).rejects.toEqual(failure('checksum'));
  });

  test('leaves nothing behind', async () => {
    const { session } = tools;
    const usedAfterLoad = async () => {
      (await session.load(bytes)).dispose();
      await session.load(bytes.subarray(0, bytes.length >> 1)).catch(() => undefined);
      return session.memory().usedBytes;
    };
    const used = await usedAfterLoad();
    expect(await usedAfterLoad()).toBeLessThan(used + 256);
  });
});

test('`formats` takes only the exports of reflexarc/formats', async () => {
  await expect(createSession({ formats: ['keras'] })).rejects.toEqual(
    failure('structure', /reflexarc\/formats/),
  );
});
