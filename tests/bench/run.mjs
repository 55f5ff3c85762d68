// npm run bench: times the package beside onnxruntime-web and LiteRT.js in Chromium.
// docs/performance.md gives the method.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { parseArgs } from 'node:util';
import { gzipSync } from 'node:zlib';

import { buildPackage } from '../../scripts/lib/package.mjs';
import { withoutData } from '../../scripts/lib/wasm-binary.mjs';
import { chromiumPath } from '../../scripts/lib/browsers.cjs';
import { launchChromium, root, serve } from '../browser/support.js';
import { EXTRAS, makeModel, WORKLOADS } from './models.mjs';
import { chart, markdown } from './report.mjs';
import { measureTraining } from './training.mjs';

const PEERS = { 'onnxruntime-web': '1.31.1', '@litertjs/core': '2.5.3' };
const STARTS = 5;
const USAGE = `npm run bench -- [options] [WORKLOAD | FILE.onnx]...
  --shape NAME=1,512  the shape of a file's input; unknown sizes are otherwise 1
  --value NAME=16000  fill an input with one number; otherwise floats get noise and the rest zeros
  --unchecked NAME    do not compare this output, because it is sampled
  --threads N         give each runtime this many threads
  --write             run everything, and rewrite the figures in docs/performance.md and its chart
  --no-build          time dist/ as it is
Workloads: ${Object.keys(WORKLOADS).join(', ')}`;

function stop(message) {
  console.error(message);
  process.exit(1);
}

function readArguments() {
  const list = { type: 'string', multiple: true, default: [] };
  const flag = { type: 'boolean' };
  const threads = { type: 'string', default: '1' };
  const options = { shape: list, value: list, unchecked: list, threads, write: flag, 'no-build': flag };
  try {
    return parseArgs({ allowPositionals: true, options });
  } catch (error) {
    return stop(`${error.message}\n${USAGE}`);
  }
}

/** The peers are over 100 MB, so only those who run the benchmark install them. */
function installPeers() {
  const folder = path.join(root, 'build', `peers-${Object.values(PEERS).join('-')}`);
  const modules = path.join(folder, 'node_modules');
  if (!Object.keys(PEERS).every((name) => fs.existsSync(path.join(modules, name)))) {
    fs.mkdirSync(folder, { recursive: true });
    fs.writeFileSync(path.join(folder, 'package.json'), JSON.stringify({ dependencies: PEERS }));
    execFileSync('npm', ['install', '--silent', '--ignore-scripts'], {
      cwd: folder,
      stdio: 'inherit',
      shell: process.platform === 'win32',
    });
  }
  return modules;
}

const { values: flags, positionals: chosen } = readArguments();
const threads = Number(flags.threads);
const imports = { '@litertjs/wasm-utils': '/peers/@litertjs/wasm-utils/dist/index.js' };
const routes = {
  '/blank.html': `<!doctype html><script type="importmap">${JSON.stringify({ imports })}</script>`,
};
const mounts = { '/dist/': path.join(root, 'dist'), '/bench/': path.join(root, 'tests/bench') };

function builtInModel(name, workload) {
  const { bytes, ...measures } = makeModel(workload, 'onnx');
  const url = `/models/${name}.onnx`;
  routes[url] = bytes;
  return { name, url, ...workload, build: undefined, ...measures };
}

/** A TFLite file has one batch size. */
function withBatchTimes(model, factor) {
  const batch = factor * (model.batch ?? 1);
  if (!Object.hasOwn(WORKLOADS, model.name)) return { ...model, batch, threads };
  const tflite = `/models/${model.name}-${batch}.tflite`;
  routes[tflite] ??= makeModel({ ...WORKLOADS[model.name], batch }, 'tflite').bytes;
  return { ...model, batch, threads, tflite };
}

function fileModel(name, index) {
  const file = path.resolve(process.env.INIT_CWD ?? '.', name);
  if (!fs.statSync(file, { throwIfNoEntry: false })?.isFile())
    stop(`No workload or file is named ${name}\n${USAGE}`);
  const [folder, prefix, bytes] = [path.dirname(file), `/files/${index}/`, fs.readFileSync(file)];
  mounts[prefix] = folder;
  const isCompanion = (entry) =>
    entry.isFile() && entry.name !== path.basename(file) && bytes.includes(entry.name);
  const companions = fs.readdirSync(folder, { withFileTypes: true }).filter(isCompanion);
  const named = (pairs, parse) =>
    Object.fromEntries(pairs.map((pair) => pair.split('=')).map(([key, text = '']) => [key, parse(text)]));
  return {
    name,
    about: 'a file',
    url: prefix + encodeURIComponent(path.basename(file)),
    weightBytes: companions.reduce(
      (sum, entry) => sum + fs.statSync(path.join(folder, entry.name)).size,
      bytes.length,
    ),
    externalData: companions.map((entry) => ({
      path: entry.name,
      data: prefix + encodeURIComponent(entry.name),
    })),
    shapes: named(flags.shape, (text) => text.split(',').filter(Boolean).map(Number)),
    values: named(flags.value, Number),
    unchecked: flags.unchecked,
  };
}

const gzipped = (name) => gzipSync(fs.readFileSync(path.join(root, 'dist', name))).length;

async function measure(browser, server, models, extras) {
  /** Calls a function of page.mjs in a new page, with empty caches. */
  async function inPage(name, ...args) {
    const page = await browser.newPage();
    try {
      await page.goto(`${server.url}/blank.html`);
      return await page.evaluate(
        async ([name, args]) => (await import('/bench/page.mjs'))[name](...args),
        [name, args],
      );
    } finally {
      await page.close();
    }
  }

  async function medianStarts(model, specs, runtimes) {
    const starts = Object.fromEntries(runtimes.map((runtime) => [runtime, []]));
    for (let i = 0; i < STARTS; i++) {
      for (const runtime of runtimes) starts[runtime].push(await inPage('start', model, specs, runtime));
    }
    const median = (all) => all.sort((a, b) => a.milliseconds - b.milliseconds)[STARTS >> 1];
    return Object.fromEntries(runtimes.map((runtime) => [runtime, median(starts[runtime])]));
  }

  /** Serves the compiled file, and gives the gzipped bytes of its code and its loader. */
  async function compile(model, specs) {
    let file;
    server.routes[model.compiled] = async (request, response) => {
      if (request.method !== 'POST')
        return response.writeHead(200, { 'content-type': 'application/wasm' }).end(file);
      file = Buffer.concat(await request.toArray());
      return response.end();
    };
    await inPage('compile', model, specs);
    return gzipSync(withoutData(file)).length + gzipped('run.js');
  }

  const ceilings = [await inPage('measureCeiling')];
  const results = [];
  for (const model of models) {
    console.error(`timing ${model.name}`);
    const specs = await inPage('readInputSpecs', model);
    model.compiled = `/compiled/${results.length}.wasm`;
    const codeBytes = await compile(withBatchTimes(model, 1), specs);
    const times = await inPage('race', withBatchTimes(model, 1), specs, true);
    if (times.sampled.length > 0)
      console.error(`  not compared, because sampled: ${times.sampled.join(', ')}`);
    const hasBatch = Object.values(specs).some(({ shape }) => shape.includes(null));
    const larger = [];
    for (const factor of hasBatch && Object.keys(model.shapes ?? {}).length === 0 ? [10, 100] : []) {
      larger.push({ factor, times: await inPage('race', withBatchTimes(model, factor), specs, false) });
    }
    const runtimes = ['ours', 'compiled', 'onnx', 'litert'].filter((runtime) => runtime in times);
    const starts = await medianStarts(withBatchTimes(model, 1), specs, runtimes);
    results.push({ ...model, times, larger, starts, codeBytes });
  }
  const comparisons = extras && (await inPage('compare', extras));
  ceilings.push(await inPage('measureCeiling'));
  const [onnxVersion, litertVersion] = Object.values(PEERS);
  const machine =
    `${threads === 1 ? 'one thread' : `${threads} threads`} of ${os.cpus()[0].model.trim()}, in Chromium ` +
    `${browser.version()}, beside onnxruntime-web ${onnxVersion} and LiteRT.js ${litertVersion}`;
  const download = gzipped('index.js') + gzipped('reflexarc-relaxed.wasm');
  return { machine, ceiling: Math.max(...ceilings), download, results, comparisons };
}

function writeDocs(report, figures) {
  const page = path.join(root, 'docs/performance.md');
  const between = /(<!-- figures -->)[^]*(<!-- end of figures -->)/;
  const fill = (_, open, close) => `${open}\n\n${figures}\n\n${close}`;
  fs.writeFileSync(page, fs.readFileSync(page, 'utf8').replace(between, fill));
  fs.writeFileSync(path.join(root, 'docs/performance.svg'), chart(report));
}

if (flags.write && chosen.length > 0) stop(`--write runs every workload, and takes no names\n${USAGE}`);
if (!Number.isInteger(threads) || threads < 1) stop(`--threads takes a count\n${USAGE}`);
if (!chromiumPath) stop('The benchmark needs Chromium or Chrome: put it on PATH, or set CHROMIUM_PATH.');
const models = (chosen.length > 0 ? chosen : Object.keys(WORKLOADS)).map((name, index) =>
  Object.hasOwn(WORKLOADS, name) ? builtInModel(name, WORKLOADS[name]) : fileModel(name, index),
);
const extras =
  chosen.length === 0 &&
  Object.fromEntries(Object.entries(EXTRAS).map(([name, extra]) => [name, builtInModel(name, extra)]));
if (!flags['no-build']) await buildPackage();
mounts['/peers/'] = installPeers();

// An isolated page has a finer clock, and threads.
const headers = {
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-embedder-policy': 'require-corp',
};
const server = await serve({ mounts, routes, headers });
const browser = await launchChromium();
try {
  const report = await measure(browser, server, models, extras);
  // That module loads dist/, which may only just have been built.
  const { measureGrowth } = await import('./growth.mjs');
  const more = extras ? [await measureTraining(browser), await measureGrowth()] : [];
  const figures = [markdown(report), ...more].join('\n\n');
  console.log(figures);
  if (flags.write) writeDocs(report, figures);
} catch (error) {
  console.error(error.message.split('\n')[0]);
  process.exitCode = 1;
} finally {
  await browser.close();
  await server.close();
}
