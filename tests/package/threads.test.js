// Threads from the packed package, in pages with and without cross-origin isolation.
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { promisify } = require('node:util');

const {
  describeChromium,
  describeFirefox,
  evaluateInFirefox,
  launchChromium,
  serve,
} = require('../browser/support.js');
const { installApp, root, shell } = require('./install.js');

jest.setTimeout(120_000);

const ISOLATED = {
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-embedder-policy': 'require-corp',
};
const SHARED = { threads: Math.min(2, os.availableParallelism()), isSame: true };
const ALONE = { threads: 1, isSame: true };
const UNBUNDLED = `
  import * as reflexarc from '/node_modules/reflexarc/dist/index.js';
  import { tryThreads } from '/threads.js';
  globalThis.outcome = tryThreads(reflexarc);`;

let app, server;
beforeAll(async () => ({ app } = await installApp()));
afterEach(() => server.close());
afterAll(() => fs.rmSync(app, { recursive: true, force: true }));

describeChromium('Chromium', () => {
  let browser;
  beforeAll(async () => (browser = await launchChromium()));
  afterAll(() => browser.close());

  async function outcomeOf(script, headers, type = 'module') {
    const routes = {
      '/page.html': `<!doctype html><link rel="icon" href="data:,"><script type="${type}" src="${script}"></script>`,
      '/unbundled.js': UNBUNDLED,
      '/in-worker.js': `${UNBUNDLED} outcome.then(postMessage);`,
      '/starts-worker.js': `globalThis.outcome = new Promise((resolve) => {
        new Worker('/in-worker.js', { type: 'module' }).onmessage = ({ data }) => resolve(data);
      });`,
    };
    server = await serve({ mounts: { '/': app }, routes, headers });
    const page = await browser.newPage();
    await page.goto(`${server.url}/page.html`);
    return page.evaluate(() => globalThis.outcome).finally(() => page.close());
  }

  test.each([
    ["an isolated page's main thread", '/unbundled.js', ISOLATED, SHARED],
    ['a Worker of such a page', '/starts-worker.js', ISOLATED, SHARED],
    ['a page that is not isolated', '/unbundled.js', {}, ALONE],
    [
      'a policy against its workers',
      '/unbundled.js',
      { ...ISOLATED, 'content-security-policy': "worker-src 'self'" },
      ALONE,
    ],
  ])('%s', async (_, script, headers, wanted) => {
    expect(await outcomeOf(script, headers)).toEqual(wanted);
  });

  test('Vite', async () => {
    fs.mkdirSync(path.join(app, 'vite'));
    fs.writeFileSync(
      path.join(app, 'vite/index.html'),
      '<script type="module" src="../threads-main.js"></script>',
    );
    const vite = path.join(root, 'node_modules/.bin/vite');
    await shell(app, process.execPath, [vite, 'build', 'vite', '--base', '/vite/dist/']);
    const [script] = fs.readFileSync(path.join(app, 'vite/dist/index.html'), 'utf8').match(/\/vite\S+\.js/);
    expect(await outcomeOf(script, ISOLATED)).toEqual(SHARED);
  });

  test('webpack', async () => {
    const output = { path: path.join(app, 'webpack') };
    await promisify(require('webpack'))({
      mode: 'production',
      context: app,
      entry: './threads-main.js',
      output,
    });
    expect(await outcomeOf('/webpack/main.js', ISOLATED, 'text/javascript')).toEqual(SHARED);
  });
});

describeFirefox('Firefox', () => {
  test('an isolated page', async () => {
    server = await serve({ mounts: { '/': app }, routes: { '/unbundled.js': UNBUNDLED }, headers: ISOLATED });
    const run = () => import('/unbundled.js').then(() => globalThis.outcome);
    expect(await evaluateInFirefox(server, run, null)).toEqual(SHARED);
  });
});
