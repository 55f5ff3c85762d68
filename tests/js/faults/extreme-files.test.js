// The importers get files in which one size, axis, window or count is extreme. Loading and the first call give a result
// or a ReflexarcError, and the session works on. REFLEXARC_EXTREME_FILES=N tries N of each format, and not 15.
const fs = require('node:fs');
const { gunzipSync } = require('node:zlib');

const { nest, ops, ReflexarcError } = require('reflexarc');

const { seeded, useSession } = require('../core/support.js');
const { fixture: pathOf } = require('../models/support.js');
const { inGraphDef, inOnnx, inSpaces, inText, inWords, inZip } = require('./extreme-files.js');

const COUNT = Number(process.env.REFLEXARC_EXTREME_FILES ?? 15);
const EXTREMES = [0, 1, -1, 8, 2 ** 16, 2 ** 31 - 1, 2 ** 31, 2 ** 32 + 1];
/** Larger ones are right too, but slow to compute. */
const MOST_ELEMENTS = 2 ** 18;

const fixture = useSession();
const read = (name) => (name.endsWith('.gz') ? gunzipSync : Buffer.from)(fs.readFileSync(pathOf(name)));
const filesOf = (pattern, names) =>
  names
    .split(' ')
    .map((name) => ({ name: pattern.replace('*', name), bytes: read(pattern.replace('*', name)) }));

const onnxCases = (name) =>
  String(read(`onnx/${name}.jsonl`))
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
    .map(({ name, onnx }) => ({ name, bytes: Buffer.from(onnx, 'base64') }));

/** The torch files do not give the ranks of their inputs. */
function torchFiles(forms) {
  return ['Images', 'Shapes', 'Signals', 'Reductions', 'Attention', 'Recurrent', 'Spectra'].flatMap(
    (name) => {
      const { forms: saved, steps } = JSON.parse(read(`torch/files/${name}.json`));
      const files = saved
        .filter((form) => form in forms)
        .flatMap((form) => filesOf(`torch/files/*-${form}${forms[form]}`, name));
      return files.map((file) => ({ ...file, input: steps[0].input }));
    },
  );
}

const withWeights = (file) => ({
  ...file,
  beside: (name) => ({ [name]: read(file.name.replace(/[^/]*$/, name)) }),
});

const FORMATS = {
  ONNX: [inOnnx, () => [...onnxCases('operators'), ...onnxCases('graphs')]],
  'rare ONNX operators': [inOnnx, () => onnxCases('extras')],
  'Stable-Baselines3': [
    inZip(/^data$/, inSpaces),
    () => filesOf('sb3/variants/*.zip', 'normal choices binary dqn sac masked'),
  ],
  TorchScript: [inZip(/\.py$/, inText), () => torchFiles({ traced: '.pt', scripted: '.pt' })],
  'torch.export': [
    inZip(/model\.json$/, (bytes) => inText(bytes, /(?<="as_int": |"as_ints": \[[-\d, ]*)-?\d+(?=[,\]}])/g)),
    () => torchFiles({ exported: '.pt2', decomposed: '.pt2' }),
  ],
  Keras: [
    inZip(/config\.json$/, inText),
    () => filesOf('keras/keras3/*.keras.gz', 'windows operations dense attention recurrent'),
  ],
  'TF.js layers': [
    inText,
    () => filesOf('keras/*.json.gz', 'keras3/recurrent keras3/nested keras2/sequentials').map(withWeights),
  ],
  GraphDef: [
    inGraphDef,
    () =>
      filesOf(
        'tensorflow/graphs/*.pb',
        'shapes indexing convolutions pools reductions spectra control rare_shapes rare_indexing rare_windows',
      ),
  ],
  TFLite: [
    inWords,
    () =>
      filesOf(
        'tensorflow/lite/*.tflite',
        'shapes indexing convolutions pools reductions spectra int8_operators sparse lstm_projected',
      ),
  ],
};

const countOf = (shape) => shape.reduce((count, size) => count * (size ?? 1), 1);
const isSlow = ({ shape }) => shape && countOf(shape) > MOST_ELEMENTS && countOf(shape) < 2 ** 31;

function sourceOf({ beside }, bytes) {
  if (!beside) return bytes;
  const names = String(bytes).match(/[\w-]+\.bin/g);
  return Object.assign({ 'model.json': bytes }, ...names.map(beside));
}

async function loadAndCall(file, bytes) {
  const { session } = fixture;
  const model = await session.load(sourceOf(file, bytes));
  try {
    const specs = nest.flatten(model.inputSpec);
    if (
      nest.flatten(model.outputSpec).some(isSlow) ||
      specs.some(({ shape }) => countOf(shape ?? []) > MOST_ELEMENTS)
    )
      return;
    const ones = ({ shape }) => ({
      shape: shape.map((size) => size ?? 2),
      data: Array(countOf(shape.map((size) => size ?? 2))).fill(1),
    });
    const batched = ({ shape }) => ones({ shape: model.hasBatchAxis ? [1, ...shape] : (shape ?? [1]) });
    const act = session.makeCallable(model);
    try {
      act(file.input ? nest.map(ones, file.input) : nest.map(batched, model.inputSpec));
    } finally {
      act.dispose();
    }
    return 'ran';
  } finally {
    model.dispose();
  }
}

test.each(Object.entries(FORMATS))(
  '%s',
  async (_, [editsOf, listFiles]) => {
    const random = seeded(COUNT);
    const files = listFiles();
    const outcomes = { ran: 0, refused: 0, faults: [] };
    for (let tried = 0; tried < COUNT;) {
      const file = random.pick(files);
      const edits = (file.edits ??= editsOf(file.bytes));
      if (edits.length === 0) continue;
      const [place, number] = [random.below(edits.length), random.pick(EXTREMES)];
      tried++;
      try {
        if (await loadAndCall(file, edits[place](number))) outcomes.ran++;
      } catch (error) {
        outcomes.refused++;
        // The trap of an add-on comes out as `limit`.
        const isOrderly = error instanceof ReflexarcError && error.cause?.name !== 'RuntimeError';
        if (!isOrderly) outcomes.faults.push(`${file.name}, place ${place}, ${number}: ${error.message}`);
      }
    }
    expect(outcomes.faults).toEqual([]);
    // The edits reach past the parser, and they matter.
    expect([outcomes.ran > 0, outcomes.refused > 0]).toEqual([true, true]);
    expect(fixture.session.makeCallable({ outputs: ops.add(fixture.session.variable(1), 1) })()).toBe(2);
  },
  4000 * COUNT,
);
