// Add-ons of the packed package: found with no configuration where the main module is, and imported elsewhere.
const fs = require('node:fs');
const path = require('node:path');
const { promisify } = require('node:util');
const { gzipSync } = require('node:zlib');

const { describeChromium, serve, useChromium } = require('../browser/support.js');
const { action, obs } = require('../fixtures/keras/keras3/policy-expected.json');
const { onnxFile } = require('../js/support/onnx-writer.js');
const { installApp, root, shell } = require('./install.js');

jest.setTimeout(120_000);

const RIGHT = action.map((value) => expect.closeTo(value, 4));
const ADVICE = expect.stringMatching(/^fetch: .*import \{ keras \} from 'reflexarc\/formats'/);
const DIST = '/node_modules/reflexarc/dist';

let app;
const write = (name, text) => fs.writeFileSync(path.join(app, name), text);

beforeAll(async () => {
  ({ app } = await installApp());
  fs.copyFileSync(
    path.join(root, 'tests/fixtures/keras/keras3/policy.keras'),
    path.join(app, 'policy.keras'),
  );
});
afterAll(() => fs.rmSync(app, { recursive: true, force: true }));

test.each(['torch', 'keras', 'tensorflow', 'tflite', 'onnx-extras'])(
  '%s is at most 120 KB gzipped',
  (name) => {
    expect(gzipSync(fs.readFileSync(`${app}${DIST}/reflexarc-${name}.wasm`)).length).toBeLessThanOrEqual(
      120_000,
    );
  },
);

describe('Node', () => {
  async function run(library, options = '{}') {
    const script = `import('./formats.js').then(async ({ runKeras }) =>
      console.log(JSON.stringify(await runKeras(${library}, 'policy.keras', [${obs}], ${options}))))`;
    return JSON.parse(await shell(app, process.execPath, ['--input-type=commonjs', '-e', script]));
  }

  test.each(["await import('reflexarc')", "require('reflexarc')"])('%s', async (library) => {
    expect(await run(library)).toEqual(RIGHT);
  });

  test('bundled away from its files, it needs `formats` or the files beside `wasm`', async () => {
    await require('esbuild').build({
      stdin: { contents: "export * from 'reflexarc'", resolveDir: app },
      outfile: path.join(app, 'server/bundle.cjs'),
      bundle: true,
      platform: 'node',
    });
    const library = "require('./server/bundle.cjs')";
    expect(await run(library)).toEqual(ADVICE);
    expect(await run(library, "{ formats: [require('reflexarc/formats').keras] }")).toEqual(RIGHT);
    expect(await run(library, `{ wasm: '.${DIST}/reflexarc.wasm' }`)).toEqual(RIGHT);
  });

  test('a bundle holds only the formats that it imports', async () => {
    const stdin = { contents: "export { keras } from 'reflexarc/formats'", resolveDir: app };
    const { outputFiles } = await require('esbuild').build({
      stdin,
      bundle: true,
      format: 'esm',
      write: false,
    });
    expect(outputFiles[0].text.match(/base64:/g)).toHaveLength(1);
  });
});

describeChromium('Chromium', () => {
  const openTab = useChromium();
  let page, server;
  beforeAll(async () => {
    const script = (library) => `import * as reflexarc from '${library}';
      import { runKeras } from './formats.js';
      globalThis.outcome = runKeras(reflexarc, '/policy.keras', [${obs}]);`;
    write('keras-main.js', script('reflexarc'));
    write('keras-plain.js', script(`.${DIST}/index.js`));
    write('index.html', '<!doctype html><script type="module" src="./keras-main.js"></script>');
  });
  beforeEach(async () => {
    page = await openTab();
    server = await serve({ mounts: { '/': app, '/some/path/': path.join(app, 'dist') } });
  });
  afterEach(() => Promise.all([page.close(), server.close()]));

  async function expectOneAddOnAt(address) {
    await page.goto(server.url + address);
    await page.waitForFunction(() => 'outcome' in globalThis);
    expect(await page.evaluate(() => globalThis.outcome)).toEqual(RIGHT);
    expect(server.requests.filter((name) => name.endsWith('.wasm'))).toHaveLength(2);
  }

  test('a plain module script', () => {
    server.routes['/page.html'] = '<!doctype html><script type="module" src="/keras-plain.js"></script>';
    return expectOneAddOnAt('/page.html');
  });

  test('a Vite build under a sub-path', async () => {
    await shell(app, process.execPath, [
      path.join(root, 'node_modules/.bin/vite'),
      'build',
      '--base',
      '/some/path/',
    ]);
    await expectOneAddOnAt('/some/path/');
  });

  test('webpack', async () => {
    const output = { path: path.join(app, 'webpack') };
    await promisify(require('webpack'))({
      mode: 'development',
      context: app,
      entry: './keras-main.js',
      output,
    });
    server.routes['/page.html'] = '<!doctype html><script src="/webpack/main.js"></script>';
    await expectOneAddOnAt('/page.html');
  });

  /** Gives the first message of the worklet's processor, once it has been made with these files. */
  async function askWorklet(code, files) {
    server.routes['/worklet.js'] = `
      import * as reflexarc from '.${DIST}/inline.js';
      import * as formats from '.${DIST}/formats.js';
      import { runKeras, runModel } from './formats.js';
      registerProcessor('policy', class extends AudioWorkletProcessor {
        constructor({ processorOptions: { models } }) {
          super();
          Promise.all(${code}).catch(String).then((outcomes) => this.port.postMessage(outcomes));
        }
        process() { return true; }
      });`;
    await page.goto(`${server.url}/blank.html`);
    return page.evaluate(async (names) => {
      const models = await Promise.all(names.map(async (name) => (await fetch(name)).arrayBuffer()));
      const audio = new OfflineAudioContext(1, 128, 48_000);
      await audio.audioWorklet.addModule('/worklet.js');
      const node = new AudioWorkletNode(audio, 'policy', { processorOptions: { models } });
      return new Promise((resolve) => (node.port.onmessage = ({ data }) => resolve(data)));
    }, files);
  }

  test('an AudioWorklet, with `formats` and without', async () => {
    const code = `[[formats.keras], []].map((formats) => runKeras(reflexarc, models[0], [${obs}], { formats }))`;
    expect(await askWorklet(code, ['/policy.keras'])).toEqual([RIGHT, ADVICE]);
  });

  test('each other add-on gives in an AudioWorklet what it gives under Node', async () => {
    const fixture = (name) => fs.readFileSync(path.join(root, 'tests/fixtures', name));
    const models = {
      torch: fixture('torch/files/Policy-scripted.pt'),
      tensorflow: fixture('tensorflow/graphs/policy.pb'),
      tflite: fixture('tensorflow/lite/policy.tflite'),
      onnxExtras: onnxFile({ inputs: { x: ['float32', 4] }, outputs: { y: null }, nodes: ['y = Erfc(x)'] }),
    };
    const names = Object.keys(models);
    const session = await require('reflexarc').createSession();
    const expected = [];
    for (const name of names) {
      write(name, models[name]);
      const [{ data }] = Object.values(
        session.makeCallable(await session.load(models[name]))([0.5, -1, 2, 0.25]),
      );
      expected.push(Array.from(data, (value) => expect.closeTo(value, 5)));
    }
    session.close();
    const code = `${JSON.stringify(names)}.map((name, at) => runModel(reflexarc, models[at], { formats: [formats[name]] }))`;
    expect(await askWorklet(code, names)).toEqual(expected);
  });

  test('the streaming recipe of the docs gates a signal in an AudioWorklet', async () => {
    const recipe = fs.readFileSync(path.join(root, 'docs/audio.md'), 'utf8');
    const parts = recipe.match(/^function make(Stream|Gate)\(.*?^}$|^import .*?^registerProcessor.*?$/gms);
    server.routes['/gate.js'] = parts.join('\n').replace('reflexarc/inline', `.${DIST}/inline.js`);
    await page.goto(`${server.url}/blank.html`);
    const [length, lag] = [16_384, 384];
    const play = (wave) =>
      page.evaluate(async (samples) => {
        const audio = new OfflineAudioContext(1, samples.length, 48_000);
        await audio.audioWorklet.addModule('/gate.js');
        const gate = new AudioWorkletNode(audio, 'gate');
        await new Promise((ready) => (gate.port.onmessage = ready));
        const buffer = audio.createBuffer(1, samples.length, audio.sampleRate);
        buffer.copyToChannel(Float32Array.from(samples), 0);
        const source = new AudioBufferSourceNode(audio, { buffer });
        source.connect(gate).connect(audio.destination);
        source.start();
        return [...(await audio.startRendering()).getChannelData(0)];
      }, wave);
    const tone = (size) => Array.from({ length }, (_, at) => size * Math.sin(at * 0.3));
    const settled = (wave, offset = 0) => wave.slice(length / 2 - offset, length - offset);
    const late = settled(tone(0.5), lag);
    expect(Math.max(...settled(await play(tone(0.5))).map((x, at) => Math.abs(x - late[at])))).toBeLessThan(
      0.01,
    );
    expect(Math.max(...settled(await play(tone(1e-4))))).toBeLessThan(1e-5);
  });
});
