// Runs in Chromium. A model is { url, compiled?, tflite?, state?, batch?, threads?, shapes?, values?, externalData? }.
import { permuted } from './graph.mjs';
import { timeTogether } from './timing.mjs';

export { measureCeiling } from './timing.mjs';

const PACKAGE = '/dist/index.js';
const LOADER = '/dist/run.js';
const ONNX_RUNTIME = '/peers/onnxruntime-web/dist/ort.wasm.min.mjs';
const LITERT = '/peers/@litertjs/core';
const TOLERANCE = 1e-4;
/** Of the largest output. A last bit can move a value to the next level, and each runtime has its own levels. */
const QUANTISED_TOLERANCE = 0.06;
const ARRAYS = {
  float32: Float32Array,
  float64: Float64Array,
  int8: Int8Array,
  uint8: Uint8Array,
  int32: Int32Array,
  int64: BigInt64Array,
  bool: Uint8Array,
};

const noise = (index) => Math.sin(index * 12.9898);

function tensor(dtype, shape, valueAt) {
  const convert = dtype === 'int64' ? BigInt : Number;
  const length = shape.reduce((a, b) => a * b, 1);
  return { dtype, shape, data: ARRAYS[dtype].from({ length }, (_, index) => convert(valueAt(index))) };
}

/** Noise for floats, and zeros for state and integers, unless the model gives a value. */
function makeInputs(specs, { state = {}, batch = 1, shapes = {}, values = {} }) {
  const make = ([name, { dtype, shape }]) => {
    const value = values[name] ?? (name in state || !dtype.startsWith('float') ? 0 : undefined);
    return [
      name,
      tensor(dtype, shapes[name] ?? shape.map((size) => size ?? batch), (index) => value ?? noise(index)),
    ];
  };
  return Object.fromEntries(Object.entries(specs).map(make));
}

const withoutState = (inputs, { state }) =>
  Object.fromEntries(Object.entries(inputs).filter(([name]) => !state?.[name]));

async function enterReflexarc(model, inputs, deterministic = false) {
  const session = await (
    await import(PACKAGE)
  ).createSession({ deterministic, ...(model.threads > 1 && { threads: model.threads }) });
  const emptyBytes = session.memory().usedBytes;
  const act = session.makeCallable(await session.load(model.url, { state: model.state }));
  const given = withoutState(inputs, model);
  const memory = () => ({ ...session.memory(), modelBytes: session.memory().usedBytes - emptyBytes });
  return { step: () => act(given), memory, close: () => session.close() };
}

async function enterCompiled(model, inputs) {
  const act = await (await import(LOADER)).load(model.compiled);
  const given = withoutState(inputs, model);
  return { step: () => act(given), close() {} };
}

/** Posts the model's compiled file to its URL. */
export async function compile(model, specs) {
  const session = await (await import(PACKAGE)).createSession();
  const act = session.makeCallable(await session.load(model.url, { state: model.state }));
  const body = await session.compile(act, { examples: [withoutState(makeInputs(specs, model), model)] });
  await fetch(model.compiled, { method: 'POST', body });
}

async function enterOnnxRuntime(model, inputs) {
  const ort = await import(ONNX_RUNTIME);
  ort.env.wasm.numThreads = model.threads;
  const session = await ort.InferenceSession.create(model.url, {
    externalData: model.externalData,
    logSeverityLevel: 3,
  });
  const feed = (name) => [name, new ort.Tensor(inputs[name].dtype, inputs[name].data, inputs[name].shape)];
  const feeds = Object.fromEntries(session.inputNames.map(feed));
  const pairs = Object.entries(model.state ?? {});
  const step = async () => {
    const outputs = await session.run(feeds);
    for (const [input, output] of pairs) feeds[input] = outputs[output];
    return outputs;
  };
  return { step, isAsync: true, close: () => session.release() };
}

let liteRtLoaded;

/** Its files take images channels last, and give the next state and then the action. */
async function enterLiteRt({ tflite, threads }, { obs, ...initial }) {
  const { loadLiteRt, loadAndCompile, Tensor } = await import(`${LITERT}/dist/index.js`);
  await (liteRtLoaded ??= loadLiteRt(`${LITERT}/wasm/`, { threads: threads > 1 }));
  const compiled = await loadAndCompile(tflite, { accelerator: 'wasm', cpuOptions: { numThreads: threads } });
  const given = obs.shape.length === 4 ? permuted(obs, [0, 2, 3, 1]) : obs;
  let state = Object.values(initial).map(({ data, shape }) => new Tensor(data, shape));
  const step = async () => {
    const inputs = [new Tensor(given.data, given.shape), ...state];
    state = await compiled.run(inputs);
    const action = state.pop();
    const data = action.toTypedArray();
    for (const used of [...inputs, action]) used.delete();
    return { action: { data } };
  };
  return { step, isAsync: true, close: () => compiled.delete() };
}

const RUNTIMES = {
  ours: enterReflexarc,
  plain: (model, inputs) => enterReflexarc(model, inputs, true),
  compiled: enterCompiled,
  onnx: enterOnnxRuntime,
  litert: enterLiteRt,
};

const numbersOf = (result) => Array.from(result.data ?? [result], Number);

function agree(got, wanted, { quantised }) {
  const largest = wanted.reduce((most, x) => Math.max(most, Math.abs(x)), 0);
  const slack = (x) => (quantised ? QUANTISED_TOLERANCE * largest : TOLERANCE * (1 + Math.abs(x)));
  const isClose = (x, i) => Object.is(x, wanted[i]) || Math.abs(x - wanted[i]) <= slack(wanted[i]);
  return got.length === wanted.length && got.every(isClose);
}

/** Throws if an output differs from onnxruntime-web's. Gives those that are sampled, and so cannot agree. */
async function checkAnswers(model, { onnx, ...others }) {
  const sampled = new Set();
  for (let step = 0; step < 3; step++) {
    const expected = await onnx.step();
    const again = model.state ? expected : await onnx.step();
    for (const [runtime, entrant] of Object.entries(others)) {
      for (const [name, result] of Object.entries(await entrant.step())) {
        const wanted = numbersOf(expected[name]);
        if (numbersOf(again[name]).some((x, i) => !Object.is(x, wanted[i]))) sampled.add(name);
        if (model.unchecked?.includes(name) || sampled.has(name) || agree(numbersOf(result), wanted, model))
          continue;
        throw new Error(`${model.url}: the output "${name}" of ${runtime} differs from onnxruntime-web's`);
      }
    }
  }
  return [...sampled];
}

export async function readInputSpecs({ url }) {
  const session = await (await import(PACKAGE)).createSession();
  const specs = Object.entries((await session.load(url)).inputSpec);
  session.close();
  return Object.fromEntries(specs.map(([name, { dtype, shape }]) => [name, { dtype, shape }]));
}

export async function race(model, specs, withPlain) {
  const inputs = makeInputs(specs, model);
  const entrants = {};
  for (const runtime of [
    'ours',
    'onnx',
    model.tflite && 'litert',
    ...(withPlain ? ['plain', 'compiled'] : []),
  ].filter(Boolean))
    entrants[runtime] = await RUNTIMES[runtime](model, inputs);
  const sampled = await checkAnswers(model, entrants);
  const result = { ...(await timeTogether(entrants, model.threads > 1)), sampled };
  for (const entrant of Object.values(entrants)) await entrant.close();
  return result;
}

/** From the import to the first action. It needs a page that has loaded nothing yet. */
export async function start(model, specs, runtime) {
  const inputs = makeInputs(specs, model);
  let peerMemory;
  WebAssembly.Memory = new Proxy(WebAssembly.Memory, {
    construct: (Memory, args) => (peerMemory = new Memory(...args)),
  });
  const begin = performance.now();
  const entrant = await RUNTIMES[runtime](model, inputs);
  await entrant.step();
  const milliseconds = performance.now() - begin;
  return { milliseconds, ...(entrant.memory?.() ?? { heapBytes: peerMemory?.buffer.byteLength }) };
}

async function compareEnsemble({ nn, ops, spec }, session, batch) {
  const sizes = [23, 256, 256, 1];
  const linear = (outFeatures, i) => new nn.Linear(session, { inFeatures: sizes[i], outFeatures });
  const steps = sizes.slice(1).flatMap((size, i) => [(x) => ops.relu(x), linear(size, i)]);
  const critic = new nn.Sequential(session, { steps: steps.slice(1), inputSpec: spec.tensor([sizes[0]]) });
  const together = session.makeCallable(critic.makeParallel(10));
  const members = Array.from({ length: 10 }, () => session.makeCallable(critic.copy()));
  const x = tensor('float32', [batch, sizes[0]], noise);
  return timeTogether({
    with: { step: () => together(x) },
    without: { step: () => members.map((member) => member(x)) },
  });
}

async function compareCrowd({ nn }, session, { url }) {
  const policy = await session.load(url);
  const [one, all] = [session.makeCallable(policy), session.makeCallable(nn.batched(policy))];
  const crowd = { obs: tensor('float32', [256, ...policy.inputSpec.obs.shape], noise) };
  const agents = Array.from({ length: 256 }, () => ({
    obs: tensor('float32', policy.inputSpec.obs.shape, noise),
  }));
  return timeTogether({
    with: { step: () => all(crowd) },
    without: { step: () => agents.map((agent) => one(agent)) },
  });
}

async function compareSizes({ nn }, session, { url }) {
  const policy = await session.load(url);
  const batched = nn.batched(policy);
  const [changing, steady] = [session.makeCallable(batched), session.makeCallable(batched)];
  const crowdOf = (rows) => ({ obs: tensor('float32', [rows, ...policy.inputSpec.obs.shape], noise) });
  // Every size from 1 to 127, out of order.
  const crowds = Array.from({ length: 127 }, (_, i) => crowdOf(1 + ((i * 50) % 127)));
  const middling = crowdOf(64);
  return timeTogether({
    with: { step: () => crowds.forEach((crowd) => changing(crowd)) },
    without: { step: () => crowds.forEach(() => steady(middling)) },
  });
}

async function compareDecay(session, { url, state }) {
  const policy = await session.load(url, { state });
  const [fading, driven] = [session.makeCallable(policy), session.makeCallable(policy)];
  const shape = policy.inputSpec.obs.shape.map((size) => size ?? 1);
  const [signal, silence] = [noise, () => 0].map((valueAt) => ({ obs: tensor('float32', shape, valueAt) }));
  fading(signal);
  return timeTogether({ with: { step: () => fading(silence) }, without: { step: () => driven(signal) } });
}

/** Pairs of ways to do the same work within reflexarc. */
export async function compare({ single, decaying }) {
  const library = await import(PACKAGE);
  const session = await library.createSession();
  const pairs = [
    [
      '10 critics through `makeParallel`, batch 1',
      '10 callables',
      await compareEnsemble(library, session, 1),
    ],
    [
      '10 critics through `makeParallel`, batch 32',
      '10 callables',
      await compareEnsemble(library, session, 32),
    ],
    ['256 walkers through `nn.batched`', '256 calls', await compareCrowd(library, session, single)],
    [
      '127 calls of walkers, each at another batch size',
      '127 at their mean size',
      await compareSizes(library, session, single),
    ],
    ['an LSTM whose state has decayed', 'one that is driven', await compareDecay(session, decaying)],
  ];
  session.close();
  return pairs;
}
