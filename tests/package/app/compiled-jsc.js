/* global readFile */
// For JavaScriptCore's shell, which has no console, URL or fetch.
import { loadSync } from './node_modules/reflexarc/dist/run.js';

const { obs } = JSON.parse(readFile('expected.json')).pendulum;
print(loadSync(readFile('pendulum.wasm', 'binary'))({ obs }).torque.data[0]);
