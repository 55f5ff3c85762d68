// Times one step of training beside TF.js and jax-js in Chromium. `npm run bench` includes it.
// Alone, after `npm run build`: node tests/bench/training.mjs
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';

import { buildSync } from 'esbuild';

import { launchChromium, root, serve } from '../browser/support.js';

const PEERS = {
  '@jax-js/jax': '0.1.25',
  '@tensorflow/tfjs-backend-wasm': '4.22.0',
  '@tensorflow/tfjs-core': '4.22.0',
};
const WORKLOADS = [
  { sizes: [4, 64, 64, 2], batch: 64 },
  { sizes: [17, 256, 256, 6], batch: 256 },
];

/** Gives their `node_modules`. Only those who run the benchmark install them. */
function installPeers() {
  const cwd = path.join(root, 'build', `training-peers-${Object.values(PEERS).join('-')}`);
  const folder = path.join(cwd, 'node_modules');
  if (!fs.existsSync(folder)) {
    fs.mkdirSync(cwd, { recursive: true });
    fs.writeFileSync(path.join(cwd, 'package.json'), JSON.stringify({ dependencies: PEERS }));
    const shell = process.platform === 'win32';
    execFileSync('npm', ['install', '--silent', '--ignore-scripts'], { cwd, stdio: 'inherit', shell });
  }
  return folder;
}

function rowOf({ sizes, batch }, times) {
  const ours = times.reflexarc.median;
  const cells = Object.values(times).map(
    ({ median }, at) => `${median.toFixed(0)} µs${at ? ` (${(median / ours).toFixed(1)}×)` : ''}`,
  );
  return `| ${sizes.join('-')} | ${batch} | ${cells.join(' | ')} |`;
}

/** Gives a section of Markdown. */
export async function measureTraining(browser) {
  const peers = installPeers();
  const [bundle] = buildSync({
    entryPoints: [path.join(root, 'tests/bench/training-page.mjs')],
    bundle: true,
    format: 'esm',
    write: false,
    nodePaths: [peers],
    external: ['/dist/*'],
  }).outputFiles;
  const server = await serve({
    mounts: { '/dist/': path.join(root, 'dist'), '/training-peers/': peers },
    routes: { '/training.js': bundle.text },
    // An isolated page has a finer clock.
    headers: { 'cross-origin-opener-policy': 'same-origin', 'cross-origin-embedder-policy': 'require-corp' },
  });
  const rows = [];
  try {
    for (const workload of WORKLOADS) {
      const page = await browser.newPage();
      await page.goto(`${server.url}/blank.html`);
      rows.push(
        rowOf(workload, await page.evaluate(async (w) => (await import('/training.js')).race(w), workload)),
      );
      await page.close();
    }
  } finally {
    await server.close();
  }
  return `### A step of training

One Adam step on the mean squared error of a tanh network, with the batch copied in and the loss read back. Both
peers run on their wasm backends, jax-js under \`jit\`. All three must reach the same loss before they are timed.

| layers | batch | reflexarc | TF.js ${PEERS['@tensorflow/tfjs-core']} | jax-js ${PEERS['@jax-js/jax']} |
| --- | ---: | ---: | ---: | ---: |
${rows.join('\n')}`;
}

if (process.argv[1] === import.meta.filename) {
  const browser = await launchChromium();
  console.log(await measureTraining(browser).finally(() => browser.close()));
}
