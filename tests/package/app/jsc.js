/* global readFile */
// For JavaScriptCore's shell, which has no console, URL or fetch. These stand-ins show which build is asked for.
import * as reflexarc from './node_modules/reflexarc/dist/index.js';
import { step } from './step.js';

const fetched = [];
globalThis.console = { log: print, error: print };
globalThis.URL = class {
  constructor(href) {
    this.href = href;
  }
};
globalThis.fetch = async (name) => {
  fetched.push(name);
  const bytes = readFile(`node_modules/reflexarc/dist/${name}`, 'binary');
  return { ok: true, headers: new Map(), arrayBuffer: async () => bytes };
};

const { obs } = JSON.parse(readFile('expected.json')).pendulum;
const run = await step(reflexarc, readFile('pendulum.onnx', 'binary'), obs);
print(JSON.stringify({ ...run(), fetched }));
