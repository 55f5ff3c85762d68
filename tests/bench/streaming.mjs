// Times readCheckpoint on files of 20 and 200 MB beside a bare fetch of the same bytes on loopback.
// Usage, after `npm run build`: node tests/bench/streaming.mjs [MEGABYTES...]
import { fork } from 'node:child_process';
import { once } from 'node:events';

import { createSession } from '../../dist/index.js';
import { serve } from '../js/support/file-server.js';
import { makeFiles } from './streaming-files.mjs';

const ROUNDS = 5;

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** In a process of its own, so that serving is not on the event loop that is measured. */
async function serveFiles(megabytes) {
  const formats = await makeFiles(megabytes);
  const files = Object.assign({}, ...Object.values(formats));
  const routes = Object.entries(files).map(([name, bytes]) => [`/${name}`, bytes]);
  const { url } = await serve({ mounts: {}, routes: Object.fromEntries(routes) });
  const names = Object.entries(formats).map(([format, members]) => [format, Object.keys(members)]);
  process.send({ url, names });
}

/** Gives the time that `action` takes, and the longest that the event loop was held meanwhile. */
async function time(action) {
  const start = performance.now();
  let [last, pause] = [start, 0];
  const tick = () => {
    pause = Math.max(pause, performance.now() - last);
    last = performance.now();
  };
  const timer = setInterval(tick, 1);
  await action();
  tick();
  clearInterval(timer);
  return { milliseconds: last - start, pause };
}

async function timeRead(source) {
  const session = await createSession();
  const result = await time(() => session.readCheckpoint(source));
  const { heapBytes } = session.memory();
  session.close();
  return { ...result, heapBytes };
}

async function measure(format, megabytes, names, url) {
  const rounds = [];
  for (let round = 0; round < ROUNDS; round++) {
    const files = {};
    const bare = await time(async () => {
      for (const name of names) files[name] = await (await fetch(url + name)).arrayBuffer();
    });
    rounds.push({ bare, fetched: await timeRead(url + names[0]), buffered: await timeRead(files) });
  }
  const figure = (digits, pick) => Number(median(rounds.map(pick)).toFixed(digits));
  return {
    format,
    MB: megabytes,
    'URL MB/s': figure(0, ({ fetched }) => (1000 * megabytes) / fetched.milliseconds),
    'time / bare fetch': figure(2, ({ bare, fetched }) => fetched.milliseconds / bare.milliseconds),
    'buffer MB/s': figure(0, ({ buffered }) => (1000 * megabytes) / buffered.milliseconds),
    'pause ms, URL': figure(0, ({ fetched }) => fetched.pause),
    'pause ms, buffer': figure(0, ({ buffered }) => buffered.pause),
    'wasm MB': figure(1, ({ fetched }) => fetched.heapBytes / 1e6),
  };
}

const sizes = process.argv.slice(2).map(Number);
if (process.send) {
  await serveFiles(sizes[0]);
} else {
  const rows = [];
  for (const megabytes of sizes.length > 0 ? sizes : [20, 200]) {
    const server = fork(import.meta.filename, [String(megabytes)]);
    try {
      const [{ url, names }] = await once(server, 'message');
      for (const [format, members] of names) rows.push(await measure(format, megabytes, members, `${url}/`));
    } finally {
      server.kill();
    }
  }
  console.table(rows);
}
