// Times each kind of work at one size and at ten times that size. The ratio should be about 10.
// `npm run bench` includes it. Alone, after `npm run build`: node tests/bench/growth.mjs [WORD...]
import { createSession, nn, ops, optim, spec } from '../../dist/index.js';
import { onnxFile } from '../js/support/onnx-writer.js';

const ROUNDS = 3;

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const linear = (session) => new nn.Linear(session, { inFeatures: 2, outFeatures: 2 });
const stack = (session, count) =>
  new nn.Sequential(session, { steps: times(count, () => linear(session)), inputSpec: spec.tensor([2]) });

function chain(session, count) {
  const x = session.placeholder({ shape: [4] });
  return [x, times(count, () => {}).reduce((y) => ops.sin(ops.add(y, x)), x)];
}

function onnxChain(count, nodesFor) {
  const nodes = times(count, (i) => nodesFor(`v${i}`, `v${i + 1}`)).flat();
  return onnxFile({ opset: 17, inputs: { v0: ['float32', 4] }, outputs: { [`v${count}`]: null }, nodes });
}

const loadAndCall = (session, file) => async () =>
  session.makeCallable(await session.load(file))({ v0: [1, 2, 3, 4] });

const attachAfter = (format) => async (session, count) => {
  const files = await session.save(
    times(count, () => linear(session)),
    { format },
  );
  const root = new nn.Module(session);
  await session.restore(root, files);
  return () => times(count, (index) => (root[index] = linear(session)));
};

/** `[size, prepare]`, where `prepare` gives the work to time. */
const WORK = {
  'nodes: record, plan and call': [
    300,
    (session, count) => () => {
      const [inputs, outputs] = chain(session, count);
      session.makeCallable({ inputs, outputs })([1, 2, 3, 4]);
    },
  ],
  'nodes: a gradient': [
    100,
    (session, count) => () => {
      const [inputs, y] = chain(session, count);
      session.makeCallable({ inputs, outputs: ops.gradients(y, inputs) })([1, 2, 3, 4]);
    },
  ],
  'nodes: load ONNX and call': [
    300,
    (session, count) =>
      loadAndCall(
        session,
        onnxChain(count, (x, y) => `${y} = Tanh(${x})`),
      ),
  ],
  'nodes: shapes that values decide': [
    30,
    (session, count) =>
      loadAndCall(
        session,
        onnxChain(count, (x, y) => [
          `${y}s = Squeeze(${x})`,
          `${y}i = NonZero(${y}s)`,
          [`${y}c = Cast(${y}i)`, { to: 1 }],
          `${y} = Exp(${y}c)`,
        ]),
      ),
  ],
  'variables: updates': [
    100,
    (session, count) => () => {
      const updates = times(count, () => session.variable(0)).map((v) => [v, ops.add(v, 1)]);
      session.makeCallable({ updates })();
    },
  ],
  'variables: writes in branches': [
    20,
    (session, count) => () => {
      const v = session.variable(0, { shape: [1000] });
      const write = (x, at) =>
        ops.cond(
          ops.gt(x, at),
          () => (v.scatterNdAdd([[at]], x), []),
          () => [],
        );
      session.trace((x) => times(count, (at) => write(x, at)))([5]);
    },
  ],
  'variables: save and restore': [
    200,
    (session, count) => {
      const root = times(count, () => session.variable([1, 2]));
      return async () => session.restore(root, await session.save(root));
    },
  ],
  'layers: build, plan and call': [
    60,
    (session, count) => () => session.makeCallable(stack(session, count))([1, 2]),
  ],
  'layers: copy': [
    60,
    (session, count) => {
      const network = stack(session, count);
      return () => network.copy();
    },
  ],
  'layers: a step of Adam': [
    10,
    (session, count) => () => {
      const loss = ops.sum(stack(session, count).forward([[1, 2]])[0]);
      session.makeCallable({ updates: new optim.Adam(session).updates(loss) })();
    },
  ],
  'layers: attach after a restore by path': [60, attachAfter('safetensors')],
  'layers: attach after a restore by graph': [60, attachAfter('tensorflow')],
  'members of an ensemble': [
    30,
    (session, count) => () => session.makeCallable(stack(session, 2).makeParallel(count))([1, 2]),
  ],
};

/** In processor time, which other work on the machine changes least. */
async function milliseconds(prepare, count) {
  const session = await createSession();
  const work = await prepare(session, count);
  const start = process.cpuUsage();
  await work();
  const { user, system } = process.cpuUsage(start);
  session.close();
  return (user + system) / 1000;
}

/** Gives a section of Markdown, on the kinds of work that have one of the words, or on all. */
export async function measureGrowth(words = []) {
  const rows = [];
  for (const [name, [size, prepare]] of Object.entries(WORK)) {
    if (words.length > 0 && !words.some((word) => name.includes(word))) continue;
    let [small, large] = [Infinity, Infinity];
    for (let round = 0; round < ROUNDS; round++) {
      large = Math.min(large, await milliseconds(prepare, 10 * size));
      small = Math.min(small, await milliseconds(prepare, size));
    }
    rows.push(
      `| ${name} | ${size} | ${[small, large, large / small].map((x) => x.toFixed(1)).join(' | ')}× |`,
    );
  }
  return `### Growth

Milliseconds of processor time under Node, the best of ${ROUNDS}, for so many nodes, variables or layers and for ten times as many.

| work | count | time | at ten times | ratio |
| --- | ---: | ---: | ---: | ---: |
${rows.join('\n')}`;
}

if (process.argv[1] === import.meta.filename) console.log(await measureGrowth(process.argv.slice(2)));
