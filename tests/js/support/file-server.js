const fs = require('node:fs');
const http = require('node:http');
const path = require('node:path');

const root = path.resolve(__dirname, '../../..');
const FIXTURES = path.join(root, 'tests/fixtures');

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
 * request handler. `/blank.html` is an empty page. `requests` lists the paths asked for, and `urls` the same as they came.
 */
async function serve({ mounts = { '/': root }, routes = {}, headers = {} } = {}) {
  const [requests, urls] = [[], []];
  routes['/blank.html'] ??= '<!doctype html><link rel="icon" href="data:,">';
  const server = http.createServer((request, response) => {
    const name = decodeURIComponent(new URL(request.url, 'http://localhost').pathname).replace(
      /\/$/,
      '/index.html',
    );
    requests.push(name);
    urls.push(request.url);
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
  return { url: `http://127.0.0.1:${server.address().port}`, requests, urls, routes, close };
}

/** Serves the fixtures. A route, by a fixture's name, gets the response and that file's bytes. */
async function serveFixtures() {
  const { url, urls, routes, close } = await serve({ mounts: { '/': FIXTURES } });
  const bytesOf = (file) => (fs.existsSync(file) ? fs.readFileSync(file) : undefined);
  return {
    routes: {
      set(name, answer) {
        routes[`/${name}`] = (_, response) => answer(response, bytesOf(path.join(FIXTURES, name)));
      },
      clear: () => Object.keys(routes).forEach((name) => delete routes[name]),
    },
    requests: urls,
    url: (name) => `${url}/${name}`,
    close,
  };
}

module.exports = { FIXTURES, root, serve, serveFixtures };
