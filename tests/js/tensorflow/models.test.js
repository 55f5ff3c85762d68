// What a network from a TensorFlow or TFLite file can do besides being called.
const fs = require('node:fs');

const { createSession, nn, ops } = require('reflexarc');

const { casesIn, expectOutputs, fixture, unpack } = require('./support.js');

const expected = unpack(JSON.parse(fs.readFileSync(fixture('graphs/policy.json'), 'utf8')));
const caseOf = (folder, title) => new Map(casesIn(folder)).get(title);
const only = (nest) => Object.values(nest)[0];

let session;
beforeAll(async () => {
  session = await createSession();
});
afterAll(() => session.close());

const load = (name, options) => session.load(fixture(name), options);

describe.each([
  ['a SavedModel', 'graphs/NAME/saved_model.pb'],
  ['a frozen graph', 'graphs/NAME.pb'],
  ['a TF.js graph model', 'graphs/NAME-js/model.json'],
  ['a TFLite file', 'lite/NAME.tflite'],
])('%s', (_, pattern) => {
  const fileOf = (name) => fixture(pattern.replace('NAME', name));

  test('has the gradients that TensorFlow gives', async () => {
    const policy = await session.load(fileOf('policy'));
    const variables = [...policy.namedVariables().values()];
    expect(variables.map((variable) => variable.trainable)).toEqual([true, true, true, true]);
    // TFLite stores a kernel transposed.
    const kernel = variables.find(({ shape }) => shape[0] * shape[1] === 24);
    const x = session.placeholder({ shape: [null, 4] });
    const [byInput, byKernel] = ops.gradients(ops.sum(only(policy.forward({ x }, [])[0])), [x, kernel]);
    const outputs = { byInput, byKernel: kernel.shape[0] === 4 ? byKernel : ops.transpose(byKernel, 0, 1) };
    const results = session.makeCallable({ inputs: x, outputs })(expected.x);
    expectOutputs(results, { byInput: expected.byInput, byKernel: expected.byKernel });
  });

  test('restores from another file of its kind, and from what it saved', async () => {
    const policy = await session.load(fileOf('policy'));
    const act = session.makeCallable(policy);
    const saved = await session.save(policy);
    expect((await session.restore(policy, fileOf('retrained'))).restored).toHaveLength(4);
    expectOutputs({ y: only(act({ x: expected.x })) }, { y: expected.retrained });
    await session.restore(policy, saved);
    expectOutputs({ y: only(act({ x: expected.x })) }, { y: expected.y });
  });

  test('takes a further batch axis', async () => {
    const act = session.makeCallable(nn.batched(await session.load(fileOf('policy'))));
    const y = only(act({ x: { ...expected.x, shape: [3, 1, 4] } }));
    expectOutputs({ y }, { y: { ...expected.y, shape: [3, 1, 2] } });
  });
});

describe('a SavedModel', () => {
  test('opens by its folder, and names its variables by their paths in the object graph', async () => {
    const policy = await load('graphs/policy');
    expect([...policy.namedVariables().keys()].sort()).toEqual([
      'layers.head.bias',
      'layers.head.kernel',
      'layers.hidden.bias',
      'layers.hidden.kernel',
    ]);
    expect(policy.metadata).toMatchObject({ signature: 'serving_default', signatures: ['serving_default'] });
  });

  test('may begin with another field than its first', async () => {
    const read = (name) => fs.readFileSync(fixture(`graphs/policy/${name}`));
    const variables = ['index', 'data-00000-of-00001'].map((end) => `variables/variables.${end}`);
    // The meta graph's size is a varint of 3 bytes, and grows by an empty object graph.
    const file = read('saved_model.pb');
    const size = (file[3] & 127) + ((file[4] & 127) << 7) + (file[5] << 14) + 2;
    const head = [8, 1, 18, size | 128, (size >> 7) | 128, size >> 14, 58, 0];
    const policy = await session.load({
      'saved_model.pb': Buffer.concat([Buffer.from(head), file.subarray(6)]),
      ...Object.fromEntries(variables.map((name) => [name, read(name)])),
    });
    expectOutputs(session.makeCallable(policy)({ x: expected.x }), { y: expected.y });
  });

  test('restores from a checkpoint of the same objects', async () => {
    const policy = await load('graphs/policy/saved_model.pb');
    (await session.restore(policy, fixture('graphs/retrained/variables/variables.index'))).assertConsumed();
    expectOutputs(session.makeCallable(policy)({ x: expected.x }), { y: expected.retrained });
  });

  test('leaves the statistics of BatchNorm out of training', async () => {
    const variables = (await load('graphs/convolutional/saved_model.pb')).namedVariables();
    const frozen = [...variables].filter(([, variable]) => !variable.trainable).map(([path]) => path);
    expect(frozen.sort()).toEqual(['weights.4', 'weights.5']);
  });

  test('is cut inside its functions', async () => {
    const hidden = 'sequential/hidden/Tanh';
    const front = await load('graphs/policy/saved_model.pb', { outputs: [hidden] });
    const back = await load('graphs/policy/saved_model.pb', { inputs: [hidden] });
    const features = session.makeCallable(front)({ x: expected.x });
    expectOutputs(session.makeCallable(back)(features), { y: expected.y });
  });
});

describe.each(['graphs/counter/saved_model.pb', 'lite/counter.tflite'])('%s', (file) => {
  test('lists its signatures when none is the default', async () => {
    for (const options of [{}, { signature: 'other' }]) {
      await expect(load(file, options)).rejects.toMatchObject({
        code: 'structure',
        message: expect.stringMatching(/peek.*step|step.*peek/),
      });
    }
  });

  test('has as state only the variables that the signature assigns', async () => {
    const step = await load(file, { signature: 'step' });
    const dtypes = Object.values(step.stateSpec).map(({ dtype }) => dtype);
    expect(dtypes.sort()).toEqual(['float32', 'int32']);
    expect((await load(file, { signature: 'peek' })).stateSpec).toEqual([]);
  });
});

test('a gradient passes through loops and lists', async () => {
  const { file, steps } = caseOf('graphs', 'recurrent/saved_model.pb');
  const network = await session.load(file);
  const x = session.placeholder({ shape: [1, 5, 3] });
  const total = ops.sum(network.forward({ x }, [])[0].y);
  const f = session.makeCallable({ inputs: x, outputs: { total, slope: ops.gradients(total, x) } });
  const { data } = steps[0].inputs.x;
  const totalAt = (at, shift) => f(data.map((value, index) => value + (index === at ? shift : 0))).total;
  f(data).slope.data.forEach((slope, at) => {
    expect(slope).toBeCloseTo((totalAt(at, 0.01) - totalAt(at, -0.01)) / 0.02, 3);
  });
});

test('everything unsupported is named at once', async () => {
  const error = await load('graphs/unsupported.pb').catch((thrown) => thrown);
  expect(error.code).toBe('unsupported');
  for (const name of ['DecodeRaw', 'Lgamma', 'AsString', '"text"']) expect(error.message).toContain(name);
});

test('a cut at a name that the graph lacks suggests the nearest', async () => {
  await expect(load('graphs/unsupported.pb', { outputs: ['score'] })).rejects.toMatchObject({
    code: 'structure',
    message: expect.stringContaining('scores'),
  });
});

test('random operators draw from their distributions', async () => {
  const act = session.makeCallable(await load('graphs/random.pb'));
  const draw = () => act({ logits: [[0, Math.log(3)]] });
  const drawn = draw();
  const moments = {
    uniform: [3, Math.sqrt(1 / 3)],
    normal: [1, 2],
    truncated: [0, 0.88],
    integers: [0.5, Math.sqrt(1.25)],
    classes: [0.75, Math.sqrt(3 / 16)],
  };
  for (const [name, [mean, deviation]] of Object.entries(moments)) {
    const values = Array.from(drawn[`out/${name}`].data, Number);
    const average = (f) => values.reduce((sum, value) => sum + f(value), 0) / values.length;
    expect(Math.abs(average((value) => value) - mean)).toBeLessThan(0.12 * deviation);
    expect(Math.abs(Math.sqrt(average((value) => (value - mean) ** 2)) / deviation - 1)).toBeLessThan(0.1);
  }
  expect(draw()['out/normal']).not.toEqual(drawn['out/normal']);
});

describe('a quantised TFLite file', () => {
  test('gives the scales and zero points that turn its integers into the float model’s values', async () => {
    const network = await load('lite/int8.tflite');
    const { inputs, outputs } = network.metadata.quantization;
    const { steps } = caseOf('lite', 'convolutional.tflite');
    const { shape, data } = steps[0].inputs.x;
    const levels = Int8Array.from(data, (x) =>
      Math.min(127, Math.round(x / inputs.x.scale) + inputs.x.zeroPoint),
    );
    const { y } = session.makeCallable(network)({ x: { shape, data: levels } });
    const reals = Float32Array.from(y.data, (level) => (level - outputs.y.zeroPoint) * outputs.y.scale);
    expectOutputs({ y: { dtype: 'float32', shape: y.shape, data: reals } }, steps[0].outputs, 0.05);
  });

  test('takes the scales along with the weights that it restores', async () => {
    const network = await load('lite/policy_int8.tflite');
    await session.restore(network, fixture('lite/retrained_int8.tflite'));
    const act = session.makeCallable(network);
    for (const { inputs, outputs } of caseOf('lite', 'retrained_int8.tflite').steps) {
      expectOutputs(act(inputs), outputs);
    }
  });
});

test.each(['graphs/policy.pb', 'lite/policy.tflite'])('%s cut short is refused as such', async (name) => {
  const bytes = fs.readFileSync(fixture(name));
  for (const length of [bytes.length >> 2, bytes.length >> 1, bytes.length - 3]) {
    await expect(session.load(bytes.subarray(0, length))).rejects.toMatchObject({ code: 'truncated' });
  }
});
