const { spawn } = require('node:child_process');
const fs = require('node:fs');
const http = require('node:http');
const os = require('node:os');
const path = require('node:path');

const { chromiumPath, firefoxPath, jscPath } = require('../../scripts/lib/browsers.cjs');

const root = path.resolve(__dirname, '../..');

const TYPES = {
  '.html': 'text/html',
  '.js': 'text/javascript',
  '.mjs': 'text/javascript',
  '.css': 'text/css',
  '.svg': 'image/svg+xml',
  '.wasm': 'application/wasm',
};

/**
 * Serves folders on loopback: `mounts` goes from URL prefix to folder, and `routes` from path to text or to a
 * request handler. `/blank.html` is an empty page. `requests` lists the paths asked for.
 */
async function serve({ mounts = { '/': root }, routes = {}, headers = {} } = {}) {
  const requests = [];
  routes['/blank.html'] ??= '<!doctype html><link rel="icon" href="data:,">';
  const server = http.createServer((request, response) => {
    const name = decodeURIComponent(new URL(request.url, 'http://localhost').pathname).replace(
      /\/$/,
      '/index.html',
    );
    requests.push(name);
    if (typeof routes[name] === 'function') return routes[name](request, response);
    const file = Object.entries(mounts)
      .filter(([prefix]) => name.startsWith(prefix))
      .map(([prefix, folder]) => path.join(folder, path.join('/', name.slice(prefix.length))))
      .find((candidate) => fs.statSync(candidate, { throwIfNoEntry: false })?.isFile());
    const body = routes[name] ?? (file && fs.readFileSync(file));
    if (body === undefined) return response.writeHead(404).end();
    const type = TYPES[path.extname(name)] ?? 'application/octet-stream';
    response
      .writeHead(200, { 'content-type': type, 'content-length': Buffer.byteLength(body), ...headers })
      .end(body);
  });
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  const close = () => new Promise((resolve) => server.close(resolve).closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, requests, routes, close };
}

/** A Playwright browser. */
function launchChromium() {
  return require('playwright-core').chromium.launch({
    executablePath: chromiumPath,
    args: ['--disable-gpu'],
  });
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
  evaluateInFirefox,
  jscPath,
  describeChromium: describeWith(chromiumPath),
  describeFirefox: describeWith(firefoxPath),
  describeJsc: describeWith(jscPath),
};
