// `session.compile` and `reflexarc/run` from the packed package, in each place where people import it.
const fs = require('node:fs');
const path = require('node:path');
const { promisify } = require('node:util');
const { gzipSync } = require('node:zlib');

const {
  describeChromium,
  describeFirefox,
  describeJsc,
  evaluateInFirefox,
  jscPath,
  serve,
  useChromium,
} = require('../browser/support.js');
const { pendulum } = require('../fixtures/demo/expected.json');
const { installApp, runTool, shell, typeErrors } = require('./install.js');

jest.setTimeout(120_000);

const RIGHT = expect.closeTo(pendulum.torque, 5);
const DIST = '/node_modules/reflexarc/dist';

let app, server;
const tool = (...args) => runTool(app, ...args);
const underNode = (script) =>
  shell(app, process.execPath, ['--input-type=commonjs', '-e', `(async () => { ${script} })()`]);

beforeAll(async () => {
  ({ app } = await installApp());
  await underNode(`
    const { compilePolicy } = await import('./compiled.js');
    require('node:fs').writeFileSync('pendulum.wasm', await compilePolicy(require('reflexarc'), 'pendulum.onnx'));`);
});
beforeEach(async () => (server = await serve({ mounts: { '/': app } })));
afterEach(() => server.close());
afterAll(() => fs.rmSync(app, { recursive: true, force: true }));

test('the loader and the code of a policy are at most 30 KB gzipped', () => {
  const gzipped = (name) => gzipSync(fs.readFileSync(app + name)).length;
  const code = gzipped('/pendulum.wasm') - gzipped('/pendulum.onnx');
  expect(gzipped(`${DIST}/run.js`) + code).toBeLessThanOrEqual(30_000);
});

describe('Node', () => {
  test.each(["await import('reflexarc/run')", "require('reflexarc/run')"])('%s', async (entry) => {
    const script = `console.log((await (${entry}).load('pendulum.wasm'))({ obs: [${pendulum.obs}] }).torque.data[0])`;
    expect(Number(await underNode(script))).toEqual(RIGHT);
  });

  test.each(['node', 'jsdom'])('a default Jest project, in the %s environment', async (environment) => {
    const where = require.resolve(`jest-environment-${environment}`);
    expect(await tool('jest', '--env', where, '--testMatch', '**/compiled.check.cjs')).toMatch(
      /2 passed, 2 total/,
    );
  });

  test('its types accept right code and refuse wrong code, as a module and as CommonJS', async () => {
    expect(await typeErrors(app, 'compiled')).toBe('');
  });
});

describeChromium('Chromium', () => {
  const openTab = useChromium();
  let page;
  beforeEach(async () => {
    page = await openTab();
    await page.goto(`${server.url}/blank.html`);
    server.requests.length = 0;
  });
  afterEach(() => page.close());

  const runScript = async (src, type = 'text/javascript', headers = {}) => {
    server.routes['/script.html'] = (_request, response) =>
      response
        .writeHead(200, { 'content-type': 'text/html', ...headers })
        .end(`<!doctype html><link rel="icon" href="data:,"><script type="${type}" src="${src}"></script>`);
    await page.goto(`${server.url}/script.html`);
    return page.evaluate((obs) => globalThis.run(obs), pendulum.obs);
  };

  test('a page downloads the loader and the file, and nothing else', async () => {
    const torque = await page.evaluate(
      async ([dist, obs]) =>
        (await (await import(`${dist}/run.js`)).load('/pendulum.wasm'))({ obs }).torque.data[0],
      [DIST, pendulum.obs],
    );
    expect([torque, server.requests]).toEqual([RIGHT, [`${DIST}/run.js`, '/pendulum.wasm']]);
  });

  test('a page compiles the very file that Node does', async () => {
    const bytes = await page.evaluate(async (dist) => {
      const { compilePolicy } = await import('/compiled.js');
      return [...(await compilePolicy(await import(`${dist}/index.js`), '/pendulum.onnx'))];
    }, DIST);
    expect(Buffer.from(bytes).equals(fs.readFileSync(path.join(app, 'pendulum.wasm')))).toBe(true);
  });

  test('a strict Content-Security-Policy', async () => {
    server.routes['/csp.js'] = `
      import { load } from '${DIST}/run.js';
      const loading = load('/pendulum.wasm');
      globalThis.run = async (obs) => (await loading)({ obs }).torque.data[0];`;
    const headers = { 'content-security-policy': "script-src 'self' 'wasm-unsafe-eval'" };
    expect(await runScript('/csp.js', 'module', headers)).toEqual(RIGHT);
  });

  test('a Web Worker', async () => {
    const torque = await page.evaluate((obs) => {
      const worker = new Worker('/compiled-worker.js', { type: 'module' });
      worker.postMessage(obs);
      return new Promise((resolve) => (worker.onmessage = ({ data }) => resolve(data)));
    }, pendulum.obs);
    expect(torque).toEqual(RIGHT);
  });

  test('an AudioWorklet', async () => {
    await page.mouse.click(1, 1); // Sound may start only after a gesture.
    const torque = await page.evaluate(async (obs) => {
      const bytes = await (await fetch('/pendulum.wasm')).arrayBuffer();
      const audio = new AudioContext({ sinkId: { type: 'none' } });
      await audio.audioWorklet.addModule('/compiled-worklet.js');
      const node = new AudioWorkletNode(audio, 'policy', { processorOptions: { bytes, obs } });
      node.connect(audio.destination);
      return new Promise((resolve) => (node.port.onmessage = ({ data }) => resolve(data)));
    }, pendulum.obs);
    expect(torque).toEqual(RIGHT);
  });

  test('Vite', async () => {
    fs.mkdirSync(path.join(app, 'vite'));
    fs.writeFileSync(
      path.join(app, 'vite/index.html'),
      '<script type="module" src="../compiled-main.js"></script>',
    );
    expect(await tool('vite', 'build', 'vite')).not.toMatch(/warn|externalized|\(!\)/i);
    const files = fs.readdirSync(path.join(app, 'vite/dist/assets'));
    expect(files).toHaveLength(1);
    expect(await runScript(`/vite/dist/assets/${files[0]}`, 'module')).toEqual(RIGHT);
  });

  test('webpack', async () => {
    const output = { path: path.join(app, 'webpack') };
    const stats = await promisify(require('webpack'))({
      mode: 'production',
      context: app,
      entry: './compiled-main.js',
      output,
    });
    expect([...stats.compilation.errors, ...stats.compilation.warnings]).toEqual([]);
    expect(await runScript('/webpack/main.js')).toEqual(RIGHT);
  });

  test('esbuild', async () => {
    const options = {
      absWorkingDir: app,
      entryPoints: ['compiled-main.js'],
      bundle: true,
      outdir: 'esbuild',
    };
    expect((await require('esbuild').build(options)).warnings).toEqual([]);
    expect(await runScript('/esbuild/compiled-main.js')).toEqual(RIGHT);
  });
});

describeFirefox('Firefox', () => {
  test('a plain module script', async () => {
    const run = async ([dist, obs]) =>
      (await (await import(`${dist}/run.js`)).load('/pendulum.wasm'))({ obs }).torque.data[0];
    expect(await evaluateInFirefox(server, run, [DIST, pendulum.obs])).toEqual(RIGHT);
  });
});

describeJsc("Safari's engine", () => {
  test('without relaxed SIMD', async () => {
    expect(
      Number(await shell(app, jscPath, ['--useWasmRelaxedSIMD=false', '-m', 'compiled-jsc.js'])),
    ).toEqual(RIGHT);
  });
});
