// Times TensorFlow's formats beside their own runtimes for the web, in Chromium, on dist/ as it is.
// Usage: node tests/bench/tensorflow.mjs [--twins FOLDER] FOLDER [NAME_PREFIX...]
//
// Each subfolder of FOLDER holds one model. It may have a case.json with the `options` of `load`, and in
// `steps[0].inputs` the name and shape of any input whose rank the file does not give.
//
// A TF.js model meets TF.js's wasm backend, and a .tflite file LiteRT.js. That runs neither .pb files nor
// unknown sizes, so it takes the twin that tflite_twins.py has written for a model, if there is one.
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { parseArgs } from 'node:util';

import { buildSync } from 'esbuild';

import { launchChromium, root, serve } from '../browser/support.js';
import { installPeers } from './peers.mjs';

const [LITERT, TFJS] = ['2.5.3', '4.22.0'];
const PEERS = `
  export * as litert from '@litertjs/core';
  export * as tf from '@tensorflow/tfjs-core';
  export { loadGraphModel } from '@tensorflow/tfjs-converter';
  export { loadLayersModel } from '@tensorflow/tfjs-layers';
  export { setWasmPaths } from '@tensorflow/tfjs-backend-wasm';`;

const { values, positionals } = parseArgs({ allowPositionals: true, options: { twins: { type: 'string' } } });
const [folder, ...prefixes] = positionals;
if (!folder) {
  console.error('Usage: node tests/bench/tensorflow.mjs [--twins FOLDER] FOLDER [NAME_PREFIX...]');
  process.exit(1);
}

/** Undefined for a folder with no model that a peer can run. */
function modelIn(name) {
  const read = (file) => fs.readFileSync(path.join(folder, name, file), 'utf8');
  const files = fs.readdirSync(path.join(folder, name));
  const topologyOf = (file) => file.endsWith('.json') && JSON.parse(read(file)).modelTopology;
  const file = files.find(
    (each) => /\.tflite$|(?<!fingerprint|metadata)\.pb$/.test(each) || topologyOf(each),
  );
  const hasTwin = values.twins && fs.existsSync(path.join(values.twins, `${name}.tflite`));
  if (!file || (file.endsWith('.pb') && !hasTwin)) return;
  const url = `/models/${name}/${file}`;
  const { options, steps } = files.includes('case.json') ? JSON.parse(read('case.json')) : {};
  const shapes = Object.fromEntries(steps?.[0].inputs.map((input) => [input.name, input.shape]) ?? []);
  const isGraph = Boolean(topologyOf(file).node);
  return { name, url, options, shapes, isGraph, peerUrl: hasTwin ? `/twins/${name}.tflite` : url };
}

const models = fs
  .readdirSync(folder, { withFileTypes: true })
  .filter(
    (entry) => entry.isDirectory() && (!prefixes.length || prefixes.some((p) => entry.name.startsWith(p))),
  )
  .flatMap(({ name }) => modelIn(name) ?? []);

const modules = installPeers({
  '@litertjs/core': LITERT,
  '@tensorflow/tfjs-core': TFJS,
  '@tensorflow/tfjs-converter': TFJS,
  '@tensorflow/tfjs-layers': TFJS,
  '@tensorflow/tfjs-backend-wasm': TFJS,
});
const { outputFiles } = buildSync({
  stdin: { contents: PEERS, resolveDir: modules },
  bundle: true,
  format: 'esm',
  write: false,
  logLevel: 'error',
  external: ['fs', 'path', 'os', 'perf_hooks', 'worker_threads', 'node:*'],
});
const server = await serve({
  mounts: {
    '/dist/': path.join(root, 'dist'),
    '/bench/': path.join(root, 'tests/bench'),
    '/peers/': modules,
    '/models/': path.resolve(folder),
    ...(values.twins && { '/twins/': path.resolve(values.twins) }),
  },
  routes: { '/peers.js': outputFiles[0].text },
  // An isolated page has a finer clock.
  headers: { 'cross-origin-opener-policy': 'same-origin', 'cross-origin-embedder-policy': 'require-corp' },
});

const browser = await launchChromium();
try {
  const page = await browser.newPage();
  await page.goto(`${server.url}/blank.html`);
  console.log(`One thread of ${os.cpus()[0].model.trim()}, in Chromium ${browser.version()}.\n`);
  console.log('| model | reflexarc, µs | peer | peer, µs | times as fast |\n| --- | --: | --- | --: | --: |');
  const round = (x) => Number(x.toPrecision(3));
  for (const model of models) {
    const peer = model.peerUrl.endsWith('.tflite') ? `LiteRT.js ${LITERT}` : `TF.js ${TFJS}`;
    const race = async (one) => (await import('/bench/tensorflow-page.mjs')).race(one);
    const { ours, theirs, refusal, disagreement } = await page.evaluate(race, model);
    const result = refusal ? `cannot run it: ${refusal} |` : `${round(theirs)} | ${round(theirs / ours)}`;
    if (disagreement) process.exitCode = 1;
    console.log(
      `| ${model.name}${disagreement ? ` (${disagreement})` : ''} | ${round(ours)} | ${peer} | ${result} |`,
    );
  }
} finally {
  await browser.close();
  await server.close();
}
