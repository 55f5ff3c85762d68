const { spawn } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');

const { chromiumPath, firefoxPath, jscPath } = require('../../scripts/lib/browsers.cjs');
const { root, serve } = require('../js/support/file-server.js');

/** A Playwright browser. */
function launchChromium() {
  return require('playwright-core').chromium.launch({
    executablePath: chromiumPath,
    args: ['--disable-gpu'],
  });
}

/**
 * Runs Chromium for the tests around it, and gives a function that opens a tab. Tabs with equal options share a
 * window, since a new one costs seconds; a server for each test keeps their storage and caches apart.
 */
function useChromium() {
  let browser;
  const windows = {};
  beforeAll(async () => {
    browser = await launchChromium();
  });
  afterAll(() => browser?.close());
  return async (options = {}) =>
    (windows[JSON.stringify(options)] ??= await browser.newContext(options)).newPage();
}

// Firefox talks only to loopback: anything else goes to the test server as a proxy, which has no such pages.
const firefoxPreferences = (port) => ({
  'network.proxy.type': 1,
  'network.proxy.http': '127.0.0.1',
  'network.proxy.http_port': port,
  'network.proxy.ssl': '127.0.0.1',
  'network.proxy.ssl_port': port,
  'network.proxy.failover_direct': false,
  'network.captive-portal-service.enabled': false,
  'network.connectivity-service.enabled': false,
  'datareporting.policy.dataSubmissionEnabled': false,
});

/**
 * Like Playwright's `page.evaluate`, in a page of `server`; Playwright cannot drive a stock Firefox.
 * `argument` and the result go through JSON.
 */
async function evaluateInFirefox(server, run, argument) {
  const profile = fs.mkdtempSync(path.join(os.tmpdir(), 'reflexarc-firefox-'));
  const preferences = Object.entries(firefoxPreferences(Number(new URL(server.url).port)));
  fs.writeFileSync(
    path.join(profile, 'user.js'),
    preferences.map(([name, value]) => `user_pref("${name}", ${JSON.stringify(value)});\n`).join(''),
  );
  server.routes['/firefox.html'] = '<!doctype html><script type="module" src="/firefox.js"></script>';
  server.routes['/firefox.js'] = `
    const outcome = await Promise.resolve(${JSON.stringify(argument)}).then(${run})
      .then((value) => ({ value }), (error) => ({ error: error + '\\n' + error.stack }));
    await fetch('/firefox-outcome', { method: 'POST', body: JSON.stringify(outcome) });`;
  const args = ['--headless', '--no-remote', '--profile', profile, `${server.url}/firefox.html`];
  const firefox = spawn(firefoxPath, args, { stdio: 'ignore', env: { ...process.env, HOME: profile } });
  const exited = new Promise((resolve) => firefox.on('close', resolve));
  let timer;
  const outcome = await new Promise((resolve) => {
    server.routes['/firefox-outcome'] = async (request, response) => {
      resolve(JSON.parse(Buffer.concat(await request.toArray())));
      response.end();
    };
    exited.then(() => resolve({ error: 'Firefox closed before it answered' }));
    timer = setTimeout(resolve, 110_000, { error: 'Firefox did not answer' });
  });
  clearTimeout(timer);
  firefox.kill();
  await exited;
  fs.rmSync(profile, { recursive: true, force: true, maxRetries: 10 });
  if (outcome.error) throw new Error(outcome.error);
  return outcome.value;
}

// Under CI a missing browser fails the tests instead of skipping them.
const describeWith =
  (program) =>
  (...args) =>
    (program || process.env.CI ? describe : describe.skip)(...args);

module.exports = {
  root,
  serve,
  launchChromium,
  useChromium,
  evaluateInFirefox,
  jscPath,
  describeChromium: describeWith(chromiumPath),
  describeFirefox: describeWith(firefoxPath),
  describeJsc: describeWith(jscPath),
};
