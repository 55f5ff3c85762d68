// Layers give what PyTorch's and Keras's give, on the weights that those saved.
const { nest, nn, spec } = require('reflexarc');

const { expectTensors, fixtureCases, fixturePath, useSession } = require('./support.js');

const fixture = useSession();

/** For `describe.each`: each framework's name, its named cases of a subject, and the file of their weights. */
const frameworkCases = (subject) => [
  [
    'PyTorch',
    Object.entries(fixtureCases(`torch-${subject}.json`)),
    fixturePath(`torch-${subject}.safetensors`),
  ],
  ['Keras', Object.entries(fixtureCases(`keras-${subject}.json`)), fixturePath(`keras-${subject}.index`)],
];

describe.each(frameworkCases('layers'))('layers as in %s', (_, cases, weights) => {
  function build({ kind, args, steps }) {
    const inputSpec = nest.map(({ shape, dtype }) => spec.tensor(shape.slice(1), dtype), steps[0][0]);
    return new nn[kind](fixture.session, { ...args, inputSpec });
  }

  test.each(cases)('%s', async (name, { steps, ...rest }) => {
    const { session } = fixture;
    const layer = build({ steps, ...rest });
    await session.restore({ [name]: layer }, weights);
    const run = session.makeCallable(layer);
    for (const [input, output] of steps) expectTensors(run(input), output);
  });

  test('every stored value has a variable, with no renaming', async () => {
    const layers = Object.fromEntries(cases.map(([name, item]) => [name, build(item)]));
    const status = await fixture.session.restore(layers, weights);
    expect([status.unused, status.missing]).toEqual([[], []]);
  });
});

describe.each(frameworkCases('sequences'))('sequences as in %s', (_, cases, weights) => {
  test.each(cases)('%s', async (name, { kind, args, steps }) => {
    const { session } = fixture;
    const layer = new nn[kind](session, args);
    const status = await session.restore({ [name]: layer }, weights);
    expect(status.unused.filter((path) => path.startsWith(`${name}.`))).toEqual([]);
    for (const sizeOf of [
      (size) => size,
      (size, axis) => (axis < 2 && kind !== 'Activation' ? null : size),
    ]) {
      const inputs = nest.map(
        ({ shape, dtype }) => session.placeholder({ shape: shape.map(sizeOf), dtype }),
        steps[0][0],
      );
      const run = layer.isRnn
        ? session.makeCallable(layer)
        : session.makeCallable({ inputs, outputs: [layer.forward(inputs)].flat()[0] });
      for (const [input, output] of steps) expectTensors(run(input), output);
    }
  });
});
