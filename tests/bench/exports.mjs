// Times a network in each format beside its ONNX export, under Node, on dist/ as it is.
// Usage: node tests/bench/exports.mjs FOLDER [NAME...]
// exports_torch.py and exports_keras.py write the folder.
import fs from 'node:fs';
import path from 'node:path';

import { createSession } from '../../dist/index.js';
import { timeTogether } from './timing.mjs';

const FILES = {
  ONNX: 'model.onnx',
  scripted: 'scripted.pt',
  traced: 'traced.pt',
  '`.pt2`': 'exported.pt2',
  Keras: 'model.keras',
  SavedModel: 'saved_model',
  TFLite: 'model.tflite',
};

const [folder, ...names] = process.argv.slice(2);
if (!folder) {
  console.error('Usage: node tests/bench/exports.mjs FOLDER [NAME...]');
  process.exit(1);
}

/** Microseconds a call, for each format that the network's folder has. */
async function race(name) {
  const session = await createSession();
  const entrants = {};
  let shape;
  for (const [format, file] of Object.entries(FILES)) {
    if (!fs.existsSync(path.join(folder, name, file))) continue;
    const network = await session.load(path.join(folder, name, file));
    // TorchScript gives no shape, and follows ONNX, which does.
    shape = Object.values(network.inputSpec)[0].shape?.map((size) => size ?? 1) ?? shape;
    const data = Float32Array.from({ length: shape.reduce((a, b) => a * b) }, (_, at) => Math.sin(at * at));
    const [act, input] = [session.makeCallable(network), { shape, data }];
    entrants[format] = { step: () => act(input) };
  }
  const times = await timeTogether(entrants);
  session.close();
  return times;
}

const others = Object.keys(FILES).slice(1);
console.log(`| network | ONNX, µs | ${others.join(' | ')} |\n| --- |${' --: |'.repeat(others.length + 1)}`);
for (const name of names.length > 0 ? names : fs.readdirSync(folder)) {
  const times = await race(name);
  const ratios = others.map(
    (format) => times[format] && (times[format].median / times.ONNX.median).toFixed(2),
  );
  console.log(`| ${name} | ${Number(times.ONNX.median.toPrecision(3))} | ${ratios.join(' | ')} |`);
}
