// The packed package, installed outside the checkout, in each place where people import it.
const { spawn } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { promisify } = require('node:util');
const zlib = require('node:zlib');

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
const { deadLinks, pages } = require('../js/manual.js');
const { binary, installApp, root, runTool, shell, stepUnderNode, typeErrors } = require('./install.js');

jest.setTimeout(120_000);

const RIGHT = { torque: expect.closeTo(pendulum.torque, 5), slope: 6 };
const DIST = '/node_modules/reflexarc/dist';

let app, tarball, installLog, server;
const tool = (...args) => runTool(app, ...args);

beforeAll(async () => {
  ({ app, tarball, printed: installLog } = await installApp());
});
beforeEach(async () => {
  server = await serve({ mounts: { '/': app, '/some/path/': path.join(app, 'dist') } });
});
afterEach(() => server.close());
afterAll(() => fs.rmSync(app, { recursive: true, force: true }));

describe('the package', () => {
  test('npm installs it without a warning', () => {
    expect(installLog).not.toMatch(/warn/i);
  });

  test('publint has nothing to say', async () => {
    expect(await tool('publint', 'run', tarball, '--strict')).toContain('All good');
  });

  test('arethetypeswrong has nothing to say', async () => {
    expect(
      await tool('attw', tarball, '--exclude-entrypoints', 'reflexarc.wasm', 'reflexarc-relaxed.wasm'),
    ).toContain('No problems found');
  });

  test('its types accept right code and refuse wrong code, as a module and as CommonJS', async () => {
    expect(await typeErrors(app, 'types')).toBe('');
  });

  test('it holds the manual, with all that the pages link to', () => {
    const installed = path.join(app, 'node_modules/reflexarc');
    expect(pages.flatMap((page) => deadLinks(installed, page))).toEqual([]);
  });

  test('it holds no path of the machine that built it', () => {
    const files = fs.readdirSync(app + DIST).filter((file) => file.includes('.'));
    expect(files.filter((file) => fs.readFileSync(`${app}${DIST}/${file}`).includes(`${root}/`))).toEqual([]);
  });
});

describe('Node', () => {
  test.each([
    "await import('reflexarc')",
    "require('reflexarc')",
    "await import('reflexarc/inline')",
    "require('reflexarc/inline')",
  ])('%s', async (load) => {
    expect(await stepUnderNode(app, load, pendulum.obs)).toEqual(RIGHT);
  });

  test.each(['node', 'jsdom'])('a default Jest project, in the %s environment', async (environment) => {
    const where = require.resolve(`jest-environment-${environment}`);
    expect(await tool('jest', '--env', where, '--no-cache')).toMatch(/Tests: +3 passed, 3 total/);
  });

  test('bundled by esbuild, away from its files', async () => {
    await require('esbuild').build({
      stdin: { contents: "export * from 'reflexarc'", resolveDir: app },
      outfile: path.join(app, 'server/bundle.cjs'),
      bundle: true,
      platform: 'node',
    });
    expect(await stepUnderNode(app, "require('./server/bundle.cjs')", pendulum.obs)).toEqual(RIGHT);
  });

  test('importing touches no global, starts nothing and needs no WebAssembly', async () => {
    const script = `
      delete globalThis.WebAssembly;
      const names = () => Reflect.ownKeys(globalThis).length + ' ' + process.eventNames().length;
      const before = names();
      const { createSession } = await import('reflexarc');
      await import('reflexarc/inline');
      console.log(before === names(), await createSession().catch((error) => error.code));`;
    expect(await shell(app, process.execPath, ['--input-type=module', '-e', script])).toBe(
      'true unsupported\n',
    );
  });
});

describeChromium('Chromium', () => {
  const openTab = useChromium();
  let page, problems;
  beforeEach(async () => {
    page = await openTab();
    problems = [];
    page.on('pageerror', (error) => problems.push(error.message));
    page.on(
      'console',
      (message) => ['error', 'warning'].includes(message.type()) && problems.push(message.text()),
    );
  });
  afterEach(() => page.close());

  const runUnbundled = async (options) => {
    await page.goto(`${server.url}/blank.html`);
    return page.evaluate(
      async (args) => (await import('/unbundled.js')).run(...args),
      [pendulum.obs, options],
    );
  };
  const runBundled = async (url) => {
    await page.goto(url);
    await page.waitForFunction(() => globalThis.run);
    return page.evaluate((obs) => globalThis.run(obs), pendulum.obs);
  };
  const runScript = (src) => {
    server.routes['/script.html'] =
      `<!doctype html><link rel="icon" href="data:,"><script src="${src}"></script>`;
    return runBundled(`${server.url}/script.html`);
  };
  const packageFiles = () =>
    server.requests.filter((name) => name.startsWith(DIST)).map((name) => path.basename(name));

  test('a plain module script downloads one script and the relaxed build', async () => {
    expect(await runUnbundled()).toEqual(RIGHT);
    expect(packageFiles()).toEqual(['index.js', 'reflexarc-relaxed.wasm']);
    expect(problems).toEqual([]);
  });

  test('`deterministic` downloads the plain build alone', async () => {
    expect(await runUnbundled({ deterministic: true })).toEqual(RIGHT);
    expect(packageFiles()).toEqual(['index.js', 'reflexarc.wasm']);
  });

  test('an engine without relaxed SIMD downloads the plain build alone', async () => {
    await page.addInitScript(() => {
      const { validate } = WebAssembly;
      const isRelaxed = (bytes) =>
        bytes.some((byte, i) => byte === 0xfd && bytes[i + 1] >= 0x80 && bytes[i + 2] === 2);
      WebAssembly.validate = (bytes) => !isRelaxed(bytes) && validate(bytes);
    });
    expect(await runUnbundled()).toEqual(RIGHT);
    expect(packageFiles()).toEqual(['index.js', 'reflexarc.wasm']);
  });

  test.each([
    ['the wrong content type', (file) => fs.readFileSync(file), false],
    ["the app's HTML page", () => '<!doctype html><p>app shell', true],
  ])('a server that answers for the wasm with %s', async (_, body, fallsBack) => {
    const name = `${DIST}/reflexarc-relaxed.wasm`;
    server.routes[name] = (_request, response) =>
      response.writeHead(200, { 'content-type': 'text/html' }).end(body(app + name));
    expect(await runUnbundled()).toEqual(RIGHT);
    expect(packageFiles().some((file) => file.startsWith('embedded'))).toBe(fallsBack);
  });

  const servePolicy = (policy) => {
    server.routes['/blank.html'] = (_request, response) =>
      response
        .writeHead(200, { 'content-type': 'text/html', 'content-security-policy': policy })
        .end('<!doctype html><link rel="icon" href="data:,"><script type="module" src="/csp.js"></script>');
    // Code that Playwright evaluates is exempt from the policy, so the page has to start the run.
    server.routes['/csp.js'] = `
      import { run } from '/unbundled.js';
      globalThis.violations = [];
      addEventListener('securitypolicyviolation', (event) => violations.push(event.blockedURI));
      globalThis.outcome = run([${pendulum.obs}]).catch((error) => error.code + ': ' + error.message);`;
    return page.goto(`${server.url}/blank.html`).then(() => page.evaluate(() => globalThis.outcome));
  };

  test('a strict Content-Security-Policy', async () => {
    expect(await servePolicy("script-src 'self' 'wasm-unsafe-eval'")).toEqual(RIGHT);
    expect(await page.evaluate(() => globalThis.violations)).toEqual([]);
    expect(problems).toEqual([]);
  });

  test('a policy that forbids WebAssembly is named as the cause', async () => {
    expect(await servePolicy("script-src 'self'")).toMatch(/^unsupported: .*Content.Security/is);
  });

  test.each(['gzip', 'br'])('progress of a %s download from another origin', async (encoding) => {
    const bytes = fs.readFileSync(path.join(app, 'pendulum.onnx'));
    const body = encoding === 'gzip' ? zlib.gzipSync(bytes) : zlib.brotliCompressSync(bytes);
    // Across origins a page sees the length, and not that it is of the compressed body.
    const headers = { 'content-encoding': encoding, 'access-control-allow-origin': '*' };
    const other = await serve({ routes: { '/model': body }, headers });
    await page.goto(`${server.url}/blank.html`);
    const seen = await page
      .evaluate(
        async ([dist, url]) => {
          const [session, seen] = [await (await import(`${dist}/index.js`)).createSession(), []];
          await session.load(url, { onProgress: (progress) => seen.push(progress) });
          return seen;
        },
        [DIST, `${other.url}/model`],
      )
      .finally(other.close);
    expect(seen.at(-1).loaded).toBe(bytes.length);
    expect(seen.filter(({ loaded, total }, i) => loaded > total || loaded < seen[i - 1]?.loaded)).toEqual([]);
  });

  test('a Web Worker', async () => {
    await page.goto(`${server.url}/blank.html`);
    const result = await page.evaluate((obs) => {
      const worker = new Worker('/worker.js', { type: 'module' });
      worker.postMessage(obs);
      return new Promise((resolve) => (worker.onmessage = ({ data }) => resolve(data)));
    }, pendulum.obs);
    expect(result).toEqual(RIGHT);
  });

  test.each(['index', 'inline'])('an AudioWorklet that imports %s.js', async (entry) => {
    await page.goto(`${server.url}/blank.html`);
    await page.mouse.click(1, 1); // Sound may start only after a gesture.
    const result = await page.evaluate(
      async ([entry, obs, dist]) => {
        const bytesOf = async (url) => (await fetch(url)).arrayBuffer();
        const wasm = entry === 'index' ? await bytesOf(`${dist}/reflexarc.wasm`) : undefined;
        const processorOptions = { model: await bytesOf('/pendulum.onnx'), obs, wasm };
        const audio = new AudioContext({ sinkId: { type: 'none' } });
        await audio.audioWorklet.addModule(`/worklet-${entry}.js`);
        const node = new AudioWorkletNode(audio, 'policy', { processorOptions });
        node.connect(audio.destination);
        return new Promise((resolve) => (node.port.onmessage = ({ data }) => resolve(data)));
      },
      [entry, pendulum.obs, DIST],
    );
    expect(result).toEqual(RIGHT);
  });

  test("Vite's dev server", async () => {
    const vite = spawn(process.execPath, [binary('vite'), '--host', '127.0.0.1', '--port', '0'], {
      cwd: app,
      env: { ...process.env, NO_COLOR: '1' },
    });
    try {
      const url = await new Promise((resolve, reject) => {
        vite.stdout.on('data', (text) =>
          String(text)
            .match(/http:\S+/)
            ?.forEach(resolve),
        );
        vite.on('close', () => reject(new Error('Vite stopped')));
      });
      expect(await runBundled(url)).toEqual(RIGHT);
      expect(problems).toEqual([]);
    } finally {
      vite.kill();
    }
  });

  test('a Vite build under a sub-path', async () => {
    expect(await tool('vite', 'build', '--base', '/some/path/')).not.toMatch(/warn|externalized|\(!\)/i);
    expect(await runBundled(`${server.url}/some/path/`)).toEqual(RIGHT);
    expect(server.requests.filter((name) => /\.wasm|embedded/.test(name))).toEqual([
      expect.stringMatching(/\.wasm$/),
    ]);
    expect(problems).toEqual([]);
  });

  test('a Vite build whose worker imports the package', async () => {
    await tool('vite', 'build', 'worker-app', '--base', '/worker-app/dist/');
    const assets = path.join(app, 'worker-app/dist/assets');
    const scripts = fs.readdirSync(assets).filter((file) => file.endsWith('.js'));
    expect(scripts.filter((file) => fs.statSync(path.join(assets, file)).size > 200_000)).toEqual([]);
    expect(await runBundled(`${server.url}/worker-app/dist/index.html`)).toEqual(RIGHT);
    expect(problems).toEqual([]);
  });

  // In production webpack gives a size hint for every asset over 244 KiB, which the wasm is. With the
  // embedded copy left out there, nothing loads lazily, so the hint comes with advice to split the code.
  test.each([
    ['development', []],
    ['production', ['AssetsOverSizeLimitWarning', 'NoAsyncChunksWarning']],
  ])('webpack 5 in %s mode', async (mode, hints) => {
    const stats = await promisify(require('webpack'))({
      mode,
      context: app,
      entry: './main.js',
      output: { path: path.join(app, 'webpack') },
    });
    const { errors, warnings } = stats.compilation;
    expect([...errors, ...warnings].map(({ name }) => name)).toEqual(hints);
    expect(await runScript('/webpack/main.js')).toEqual(RIGHT);
    expect(server.requests.filter((name) => name.endsWith('.wasm'))).toHaveLength(1);
    expect(problems).toEqual([]);
  });

  test('esbuild', async () => {
    const options = { absWorkingDir: app, entryPoints: ['main.js'], bundle: true, outdir: 'esbuild' };
    expect((await require('esbuild').build(options)).warnings).toEqual([]);
    expect(await runScript('/esbuild/main.js')).toEqual(RIGHT);
    expect(problems).toEqual([]);
  });
});

describeFirefox('Firefox', () => {
  test('a plain module script, with each build', async () => {
    const both = async (obs) => {
      const { run } = await import('/unbundled.js');
      return [await run(obs), await run(obs, { deterministic: true })];
    };
    expect(await evaluateInFirefox(server, both, pendulum.obs)).toEqual([RIGHT, RIGHT]);
  });
});

describeJsc("Safari's engine", () => {
  test('with relaxed SIMD off, it is given the plain build and runs it', async () => {
    const printed = await shell(app, jscPath, ['--useWasmRelaxedSIMD=false', '-m', 'jsc.js']);
    expect(JSON.parse(printed)).toEqual({ ...RIGHT, fetched: ['./reflexarc.wasm'] });
  });
});
