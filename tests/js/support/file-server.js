const fs = require('node:fs');
const http = require('node:http');
const path = require('node:path');

const FIXTURES = path.join(__dirname, '../../fixtures');

/** Serves the fixtures on loopback. A route, by decoded path, answers in a file's place. */
async function serveFixtures() {
  const routes = new Map();
  const requests = [];
  const server = http.createServer((request, response) => {
    requests.push(request.url);
    const name = decodeURIComponent(request.url.split('?')[0].slice(1));
    const file = path.join(FIXTURES, name);
    const bytes = fs.existsSync(file) ? fs.readFileSync(file) : undefined;
    if (routes.has(name)) routes.get(name)(response, bytes);
    else if (bytes) response.writeHead(200, { 'content-length': bytes.length }).end(bytes);
    else response.writeHead(404).end();
  });
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  return {
    routes,
    requests,
    url: (name) => `http://127.0.0.1:${server.address().port}/${name}`,
    close() {
      server.closeAllConnections();
      server.close();
    },
  };
}

module.exports = { FIXTURES, serveFixtures };
