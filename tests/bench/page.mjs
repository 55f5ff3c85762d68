// Runs in Chromium. A model is { url, state?, batch?, shapes?, values?, externalData? }.
import { timeTogether } from './timing.mjs';

export { measureCeiling } from './timing.mjs';

const PACKAGE = '/dist/index.js';
const PEER = '/peer/ort.wasm.min.mjs';
const TOLERANCE = 1e-4;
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

async function enterReflexarc(model, inputs, deterministic = false) {
  const session = await (await import(PACKAGE)).createSession({ deterministic });
  const emptyBytes = session.memory().usedBytes;
  const act = session.makeCallable(await session.load(model.url, { state: model.state }));
  const given = Object.fromEntries(Object.entries(inputs).filter(([name]) => !model.state?.[name]));
  const memory = () => ({ ...session.memory(), modelBytes: session.memory().usedBytes - emptyBytes });
  return { step: () => act(given), memory, close: () => session.close() };
}

async function enterPeer(model, inputs) {
  const ort = await import(PEER);
  ort.env.wasm.numThreads = 1;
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

const numbersOf = (result) => Array.from(result.data ?? [result], Number);

/** Throws if an output differs. Gives the names of those that are sampled, and so cannot agree. */
async function checkAnswers(model, inputs, deterministic) {
  const [ours, peer] = [await enterReflexarc(model, inputs, deterministic), await enterPeer(model, inputs)];
  const sampled = new Set();
  for (let step = 0; step < 3; step++) {
    const expected = await peer.step();
    const again = model.state ? expected : await peer.step();
    for (const [name, result] of Object.entries(ours.step())) {
      const [got, wanted] = [numbersOf(result), numbersOf(expected[name])];
      if (numbersOf(again[name]).some((x, i) => !Object.is(x, wanted[i]))) sampled.add(name);
      if (model.unchecked?.includes(name) || sampled.has(name)) continue;
      const agrees = (x, i) =>
        Object.is(x, wanted[i]) || Math.abs(x - wanted[i]) <= TOLERANCE * (1 + Math.abs(wanted[i]));
      if (got.length !== wanted.length || !got.every(agrees)) {
        throw new Error(`${model.url}: the output "${name}" differs from onnxruntime-web's`);
      }
    }
  }
  ours.close();
  await peer.close();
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
  const sampled = await checkAnswers(model, inputs, false);
  const entrants = { ours: await enterReflexarc(model, inputs), peer: await enterPeer(model, inputs) };
  if (withPlain) {
    await checkAnswers(model, inputs, true);
    entrants.plain = await enterReflexarc(model, inputs, true);
  }
  const result = { ...(await timeTogether(entrants)), sampled };
  for (const entrant of Object.values(entrants)) await entrant.close();
  return result;
}

/** From the import to the first action. It needs a page that has loaded nothing yet. */
export async function start(model, specs, isPeer) {
  const inputs = makeInputs(specs, model);
  let peerMemory;
  WebAssembly.Memory = new Proxy(WebAssembly.Memory, {
    construct: (Memory, args) => (peerMemory = new Memory(...args)),
  });
  const begin = performance.now();
  const entrant = await (isPeer ? enterPeer : enterReflexarc)(model, inputs);
  await entrant.step();
  const milliseconds = performance.now() - begin;
  return { milliseconds, ...(isPeer ? { heapBytes: peerMemory?.buffer.byteLength } : entrant.memory()) };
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
    ['an LSTM whose state has decayed', 'one that is driven', await compareDecay(session, decaying)],
  ];
  session.close();
  return pairs;
}
