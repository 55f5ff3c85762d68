const { createSession, nn, ops, optim, spec } = require('reflexarc');

const { expectClose, expectError, fixtureCases, numbers, useSession, valuesOf } = require('./support.js');

const fixture = useSession();
const { losses, training, initializers } = fixtureCases('torch-learning.json');
const run = (outputs) => fixture.session.makeCallable({ outputs })();
const linear = (inFeatures, outFeatures, more) =>
  new nn.Linear(fixture.session, { inFeatures, outFeatures, ...more });

function makeModel() {
  const model = new nn.Sequential(fixture.session, { steps: [linear(3, 4), 'tanh', linear(4, 2)] });
  for (const [path, variable] of model.namedVariables()) variable.set(training.first[path]);
  return model;
}

describe('losses', () => {
  test.each(losses)('$name $options follows PyTorch', ({ name, options, x, target, loss, gradient }) => {
    const given = fixture.session.variable(x);
    const value = ops[name](given, target, options);
    expect(value.shape).toEqual(loss.shape);
    expectClose(run(value), loss.data);
    expectClose(run(ops.gradients(value, given)), gradient.data);
  });

  test('a certain prediction has a finite loss and gradient', () => {
    const chances = fixture.session.variable([0, 1, 0, 1]);
    const loss = ops.binaryCrossEntropy(chances, [0, 1, 1, 0], { reduction: 'none' });
    expectClose(run(loss), [0, 0, 100, 100]);
    expect(numbers(run(ops.gradients(loss, chances))).every(Number.isFinite)).toBe(true);
  });

  test('bad options are named', () => {
    const x = fixture.session.variable([1]);
    expectError('structure', () => ops.l1Loss(x, [0], { reduction: 'batchmean' }), /reduction/);
    expectError('structure', () => ops.huberLoss(x, [0], { delta: 0 }), /delta/);
  });
});

describe('steps from gradients', () => {
  test.each(training.runs)('RMSprop $options after $clip, with a target, follows PyTorch', (expected) => {
    const { session } = fixture;
    const [model, target] = [makeModel(), makeModel()];
    const gradients = ops.gradients(ops.mseLoss(model.forward(training.x)[0], training.y), model);
    const optimizer = new optim.RMSprop(session, expected.options);
    const step = session.makeCallable({
      outputs: optim.gradNorm(gradients),
      updates: [
        ...optimizer.apply(optim[expected.clip](gradients, expected.limit)),
        ...nn.softUpdate(target, model, 0.1),
      ],
    });
    expectClose({ data: expected.norms.data.map(() => step()) }, expected.norms.data, 1e-4);
    for (const [path, variable] of model.namedVariables())
      expectClose(variable.get(), expected.last[path].data, 1e-4);
    for (const [path, variable] of target.namedVariables())
      expectClose(variable.get(), expected.target[path].data, 1e-4);
  });

  test('a module, its named variables and lists of them say what to train', () => {
    const { session } = fixture;
    const [a, b, unused] = [1, 2, 3].map((value) => session.variable(value));
    const frozen = session.variable(4, { trainable: false });
    const module = Object.assign(new nn.Module(session), { a, unused, frozen });
    const loss = ops.mul(ops.mul(a, b), frozen);
    for (const wrt of [module, module.namedVariables()]) {
      const gradients = ops.gradients(loss, wrt);
      expect([...gradients.keys()]).toEqual([a, unused]);
      expect([run(gradients.get(a)), gradients.get(unused)]).toEqual([8, null]);
    }
    const optimizer = new optim.Sgd(session, { learningRate: 1 });
    expect(run(optimizer.updates(loss, module.namedVariables()).map(([, next]) => next))).toEqual([-7]);
    expect(run(optimizer.updates(loss, [module, b]).map(([, next]) => next))).toEqual([-7, -2]);
  });

  test('gradients may come from outside the graph, and must fit', () => {
    const { session } = fixture;
    const weight = session.variable([1, 2]);
    const given = session.placeholder({ shape: [2] });
    const optimizer = new optim.Sgd(session, { learningRate: 0.5, momentum: 0.9 });
    expectError('shape', () => optimizer.apply([[weight, [1, 2, 3]]]));
    expectError('structure', () => optimizer.apply({ weight: given }));
    expectError(
      'structure',
      () =>
        optimizer.apply([
          [weight, given],
          [weight, given],
        ]),
      /twice/,
    );
    expectError('structure', () => optim.clipGradNorm([[weight, given]], -1), /max/);
    expectError('shape', () => optim.clipGradValue([[weight, given]], given), /max/);
    session.makeCallable({ inputs: given, updates: optimizer.apply([[weight, given]]) })([2, -2]);
    expect(numbers(weight.get())).toEqual([0, 3]);
  });
});

describe('target updates', () => {
  test('a hard update copies exactly, counters too, even over NaN', () => {
    const [source, target] = [0, 1].map(() => new nn.BatchNorm(fixture.session, { numFeatures: 2 }));
    source.weight.set([0.1, 7]);
    source.num_batches_tracked.set(9);
    target.weight.set([NaN, 1]);
    fixture.session.makeCallable({ updates: nn.hardUpdate(target, source) })();
    expect(valuesOf(target)).toEqual(valuesOf(source));
  });

  test('a shared variable stays, and a missing twin is named', () => {
    const { session } = fixture;
    const [shared, own, tau] = [1, 2, 0.25].map((value) => session.variable(value));
    const updates = nn.softUpdate({ shared, own }, { shared, own: session.variable(6) }, tau);
    expect(run(updates.map(([, next]) => next))).toEqual([3]);
    expectError('mismatch', () => nn.softUpdate(linear(2, 2), linear(2, 3), 0.1), /weight/);
    expectError('mismatch', () => nn.hardUpdate(linear(2, 2), linear(2, 2, { bias: false })), /bias/);
    expectError('structure', () => nn.softUpdate({ own }, { own: shared }, 2), /tau/);
    expectError('structure', () => nn.softUpdate({ own }, { own: shared }), /tau/);
  });
});

describe('initializers', () => {
  const cases = Object.entries(initializers).flatMap((entry) =>
    ['torch', 'keras'].map((layout) => [layout, ...entry]),
  );

  test.each(cases)('in the %s layout, %s spreads as in PyTorch', (layout, initializer, { std, largest }) => {
    const args = {
      inChannels: 32,
      outChannels: 96,
      kernelSize: 3,
      layout,
      initializer,
      biasInitializer: 0.5,
    };
    const { weight, kernel = weight, bias } = valuesOf(new nn.Conv2d(fixture.session, args));
    expect(Math.hypot(...kernel) / Math.sqrt(kernel.length) / std).toBeCloseTo(1, 1.4);
    expect(Math.max(...kernel.map(Math.abs)) / largest).toBeCloseTo(1, 0.3);
    expect(new Set(bias)).toEqual(new Set([0.5]));
  });

  test.each([
    [5, 3],
    [3, 5],
    [4, 4],
    [1, 1],
  ])('orthogonal, from %i to %i', (inFeatures, outFeatures) => {
    const { weight } = linear(inFeatures, outFeatures, { initializer: { type: 'orthogonal', gain: 2 } });
    const sides = [weight, ops.transpose(weight, 0, 1)];
    const overlaps = ops.matmul(...(inFeatures < outFeatures ? sides.reverse() : sides));
    expectClose(
      run(overlaps),
      numbers(run(ops.mul(ops.eye(overlaps.shape[0], { session: fixture.session }), 4))),
    );
  });

  test('they reach recurrent layers, attention, ready networks, copies and variables', () => {
    const { session } = fixture;
    const args = { initializer: 2, biasInitializer: ([size]) => new Float32Array(size).fill(3) };
    const value = new nn.Value(session, {
      ...args,
      inputSpec: spec.tensor([2]),
      hiddenSizes: [2],
      rnn: 'gru',
      headInitializer: 'ones',
    });
    const attention = new nn.MultiheadAttention(session, { ...args, embedDim: 2, numHeads: 1 });
    for (const [path, data] of Object.entries({ ...valuesOf(value.copy()), ...valuesOf(attention) })) {
      const expected = (path.startsWith('head') ? [1, 0] : [2, 3])[Number(path.includes('bias'))];
      expect([path, ...new Set(data)]).toEqual([path, expected]);
    }
    const variable = new nn.Module(session).addVariable('v', {
      shape: [1, 9],
      initializer: 'orthogonal',
      trainable: false,
    });
    expect(Math.hypot(...variable.get().data)).toBeCloseTo(1);
    expect(variable.trainable).toBe(false);
    expectError('structure', () => linear(2, 2, { initializer: 'glorot' }), /xavierUniform/);
    expectError('shape', () => linear(2, 2, { biasInitializer: 'orthogonal' }), /two axes/);
  });
});

describe('random numbers', () => {
  test('a variable switches dropout between two calls', () => {
    const { session } = fixture;
    const isTraining = session.variable(true);
    const ones = ops.ones([1, 4000], { session });
    const layer = new nn.Dropout(session, { p: 0.25, training: isTraining });
    const outputs = [
      ops.dropout(ones, 0.25, isTraining),
      ops.dropout(ones, { p: 0.25, training: isTraining }),
      layer.copy().forward(ones),
    ];
    const drop = session.makeCallable({ outputs });
    for (const { data } of drop()) {
      expect(new Set(data)).toEqual(new Set([0, Math.fround(4 / 3)]));
      expect(data.filter((x) => x === 0).length / 4000).toBeCloseTo(0.25, 1.3);
    }
    isTraining.set(false);
    for (const { data } of [...drop(), run(ops.dropout(ones, 1, false))])
      expect(new Set(data)).toEqual(new Set([1]));
    expect(layer.namedVariables().size).toBe(0);
  });

  test.each(['safetensors', 'tensorflow'])(
    'the random state resumes from %s, in a session of another seed',
    async (format) => {
      const sessions = [fixture.session, await createSession({ seed: 2 })];
      const [draw, other] = sessions.map((session) =>
        session.makeCallable({ outputs: ops.randn([3], { session }) }),
      );
      draw();
      const saved = await sessions[0].save({ random: sessions[0].random }, { format });
      const expected = [draw(), draw()];
      expect(other()).not.toEqual(expected[0]);
      await sessions[1].restore({ random: sessions[1].random }, saved);
      expect([other(), other()]).toEqual(expected);
      sessions[1].close();
    },
  );

  test('sizes may be symbolic', () => {
    const { session } = fixture;
    const x = session.placeholder({ shape: [null, 3] });
    const batch = ops.size(x, 0);
    const cell = new nn.LSTM(session, { inputSize: 3, hiddenSize: 2 });
    const pairs = [
      ops.zeros([batch, 2]),
      ops.full([batch, 2], 7),
      ops.randn([batch, 2]),
      ops.randint(0, 9, [batch, 2]),
    ];
    pairs.push(cell.forward(x, spec.zeros(cell.stateSpec, batch))[0]);
    for (const value of pairs) expect(value.shape).toEqual([null, 2]);
    const make = session.makeCallable({ inputs: x, outputs: [ops.rand([ops.mul(batch, 2)]), ...pairs] });
    for (const rows of [1, 5, 2]) {
      const [doubled, ...results] = make(new Float32Array(3 * rows));
      expect([doubled, ...results].map(({ shape }) => shape)).toEqual([
        [2 * rows],
        ...pairs.map(() => [rows, 2]),
      ]);
      expect(new Set(results[2].data).size).toBe(2 * rows);
    }
    expectError('shape', () => ops.zeros([x]), /integer scalar/);
    expectError('shape', () => ops.zeros([null], { session }), /ops\.size/);
  });
});
