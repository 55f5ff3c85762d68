const { nn, ops, optim } = require('reflexarc');

const { expectClose, expectError, fixtureCases, numbers, useSession, valuesOf } = require('./support.js');

const fixture = useSession();
const { x, y, first, runs } = fixtureCases('torch-optimizers.json');

function makeModel() {
  const linear = (inFeatures, outFeatures) => new nn.Linear(fixture.session, { inFeatures, outFeatures });
  const model = new nn.Sequential(fixture.session, { steps: [linear(3, 4), 'tanh', linear(4, 2)] });
  for (const [path, variable] of model.namedVariables()) variable.set(first[path]);
  return model;
}

function trainer(model, optimizer) {
  const loss = ops.mean(ops.square(ops.sub(model.forward(x)[0], y)));
  return fixture.session.makeCallable({ inputs: [], outputs: loss, updates: optimizer.updates(loss) });
}

function expectWeights(model, expected) {
  for (const [path, variable] of model.namedVariables()) expectClose(variable.get(), expected[path].data);
}

test.each(runs)('$kind $options follows PyTorch for 50 steps', ({ kind, options, losses, last }) => {
  const model = makeModel();
  const step = trainer(model, new optim[kind](fixture.session, options));
  expectClose({ data: losses.data.map(() => step()) }, losses.data);
  expectWeights(model, last);
});

test.each(['safetensors', 'tensorflow'])(
  'training resumes from %s, into slots that are made later',
  async (format) => {
    const { session } = fixture;
    const { options, last } = runs.find(({ kind }) => kind === 'Adam');
    const [before, after] = [0, 1].map(() => ({
      model: makeModel(),
      optimizer: new optim.Adam(session, options),
    }));
    const early = trainer(before.model, before.optimizer);
    for (let i = 0; i < 20; i++) early();
    const status = await session.restore(after, await session.save(before, { format }));
    expectError('mismatch', () => status.assertConsumed(), /OPTIMIZER_SLOT/);
    const late = trainer(after.model, after.optimizer);
    status.assertConsumed();
    for (let i = 0; i < 30; i++) late();
    expectWeights(after.model, last);
  },
);

test('only the chosen trainable variables change, at a rate that may change', () => {
  const { session } = fixture;
  const module = Object.assign(new nn.Module(session), { a: session.variable(1), b: session.variable(1) });
  module.frozen = session.variable(1, { trainable: false });
  const learningRate = session.variable(0.5, { trainable: false });
  const loss = ops.add(ops.add(module.a, module.b), module.frozen);
  const optimizer = new optim.Sgd(session, { learningRate });
  expect(optimizer.updates(loss, module).map(([variable]) => variable)).toEqual([module.a, module.b]);
  const step = session.makeCallable({ updates: optimizer.updates(loss, [module.a]) });
  step();
  learningRate.set(2);
  step();
  expect(valuesOf(module)).toEqual({ a: [-1.5], b: [1], frozen: [1] });
  expect(numbers(optimizer.namedVariables().get('learningRate').get())).toEqual([2]);
});

test.each([
  ['Sgd', { lr: 0.1 }, /lr/],
  ['Sgd', { learningRate: -1 }, /learningRate/],
  ['Sgd', { nesterov: true }, /momentum/],
  ['Adam', { betas: [0.9, 1] }, /betas/],
])('%s refuses %j', (kind, options, message) => {
  expectError('structure', () => new optim[kind](fixture.session, options), message);
});
