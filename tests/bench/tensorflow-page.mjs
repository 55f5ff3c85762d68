// Runs in the page. Each entrant takes typed arrays and gives typed arrays, through its ordinary public API.
import { createSession } from '/dist/index.js';
import { litert, loadGraphModel, loadLayersModel, setWasmPaths, tf } from '/peers.js';

import { timeTogether } from './timing.mjs';

await litert.loadLiteRt('/peers/@litertjs/core/wasm/', { threads: false });
setWasmPaths('/peers/@tensorflow/tfjs-backend-wasm/dist/');
tf.env().set('WASM_HAS_MULTITHREAD_SUPPORT', false);
await tf.setBackend('wasm');

const ARRAYS = { float32: Float32Array, int8: Int8Array, uint8: Uint8Array, int32: Int32Array };

/** Unknown sizes are 1. Floats get noise, and integers zeros, which are valid indices. */
function exampleOf({ dtype, shape }) {
  const sizes = Array.from(shape, (size) => (size > 0 ? size : 1));
  const length = sizes.reduce((a, b) => a * b, 1);
  const data = ARRAYS[dtype].from({ length }, (_, at) => (dtype === 'float32' ? Math.sin(at * at) : 0));
  return { dtype, shape: sizes, data };
}

const mapValues = (object, f) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, f(value, key)]));

async function enterLiteRt({ peerUrl, options }) {
  const model = await litert.loadAndCompile(peerUrl, { accelerator: 'wasm', cpuOptions: { numThreads: 1 } });
  const runner = model.signatures[options?.signature] ?? model;
  const examples = runner.getInputDetails().map(exampleOf);
  async function step() {
    const inputs = examples.map(({ data, shape }) => new litert.Tensor(data, shape));
    const outputs = await runner.run(inputs);
    const results = outputs.map((output) => output.toTypedArray());
    for (const tensor of [...inputs, ...outputs]) tensor.delete();
    return results;
  }
  return { step, isAsync: true };
}

async function enterTfjs({ peerUrl, isGraph }, examples) {
  const model = await (isGraph ? loadGraphModel : loadLayersModel)(peerUrl);
  const tensorOf = ({ data, shape, dtype }) => tf.tensor(data, shape, dtype);
  const [first, second] = Object.values(examples);
  const listed = () => (second ? model.inputNames.map((name) => tensorOf(examples[name])) : tensorOf(first));
  const run = () => (isGraph ? model.execute(mapValues(examples, tensorOf)) : model.predictOnBatch(listed()));
  return { step: () => tf.tidy(() => [run()].flat().map((output) => output.dataSync())) };
}

/** The output that no output of the peer is like, if any: peers name and order theirs differently. */
function findDisagreement(ours, theirs) {
  for (const [key, output] of Object.entries(ours)) {
    const values = Array.from(output.data ?? [output], Number);
    const largest = (f) => values.reduce((most, x, at) => Math.max(most, Math.abs(f(x, at))), 0);
    const distances = theirs.map((other) =>
      other.length === values.length ? largest((x, at) => x - Number(other[at])) : Infinity,
    );
    // Quantised weights make runtimes differ by about this much.
    const slack = output.dtype?.endsWith('int8') ? 3 : 0.02 * (1 + largest((x) => x));
    const distance = Math.min(...distances);
    if (!(distance <= slack)) return `${key} differs by ${distance.toPrecision(2)}`;
  }
}

/** Microseconds a call. */
export async function race(model) {
  const session = await createSession();
  const network = await session.load(model.url, model.options);
  const act = session.makeCallable(network);
  const examples = mapValues(network.inputSpec, ({ dtype, shape }, name) =>
    exampleOf({ dtype, shape: shape ?? model.shapes[name] }),
  );
  const entrants = { ours: { step: () => act(examples) } };
  let answers, refusal;
  try {
    const peer = await (model.peerUrl.endsWith('.tflite') ? enterLiteRt : enterTfjs)(model, examples);
    answers = await peer.step();
    entrants.theirs = peer;
  } catch (error) {
    refusal = String(error.message ?? error)
      .split('\n')[0]
      .slice(0, 80);
  }
  const disagreement = answers && findDisagreement(act(examples), answers);
  const times = mapValues(await timeTogether(entrants), ({ median }) => median);
  session.close();
  return { ...times, refusal, disagreement };
}
