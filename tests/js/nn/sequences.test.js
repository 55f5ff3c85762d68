const { nn, ops, spec } = require('reflexarc');

const {
  expectClose,
  expectError,
  expectTensors,
  numbers,
  randomTensor,
  seeded,
  useSession,
} = require('./support.js');

const fixture = useSession();

test.each(['GRU', 'LSTM'])('a %s has the same gradients over a sequence as step by step', (kind) => {
  const { session } = fixture;
  const args = { inputSize: 2, hiddenSize: 3, numLayers: 2 };
  const [whole, stepped] = [{ ...args, sequence: true }, args].map((given) => new nn[kind](session, given));
  for (const [name, variable] of stepped.namedVariables()) whole[name] = variable;
  const x = session.variable(randomTensor(seeded(1), [2, 4, 2]));
  let state = spec.zeros(stepped.stateSpec, 2);
  const outputs = ops.unbind(x, 1).map((row) => ([, state] = stepped.forward(row, state))[0]);
  const [one, other] = session.makeCallable({
    outputs: [whole.forward(x)[0], ops.stack(outputs, 1)].map((y) =>
      ops.gradients(ops.sum(ops.sin(y)), [x, stepped.weight_hh_l0, stepped.bias_hh_l1]),
    ),
  })();
  expectTensors(one, other);
});

test('a sequence layer batches into an ensemble, and takes any length', () => {
  const { session } = fixture;
  const ensemble = new nn.GRU(session, { inputSize: 2, hiddenSize: 3, bidirectional: true }).makeParallel(2);
  expect(ensemble.outputSpec.shape).toEqual([2, null, 6]);
  const [all, second] = [ensemble, ensemble.member(1)].map((network) => session.makeCallable(network));
  for (const length of [0, 1, 5]) {
    const x = randomTensor(seeded(length), [1, length, 2]);
    expectClose({ data: numbers(all(x)).slice(length * 6) }, numbers(second(x)));
  }
});

test('a query that sees no key has finite gradients', () => {
  const { session } = fixture;
  const layer = new nn.MultiheadAttention(session, { embedDim: 2, numHeads: 1 });
  const query = session.variable(randomTensor(seeded(2), [2, 2, 2]));
  const y = layer.forward({
    query,
    keyPaddingMask: [
      [true, true],
      [false, true],
    ],
  });
  const gradients = session.makeCallable({ outputs: [...ops.gradients(ops.sum(y)).values()] })();
  expect(gradients.flatMap(numbers).every(Number.isFinite)).toBe(true);
});

test('what does not fit says so', () => {
  const { session } = fixture;
  const sizes = { inputSize: 2, hiddenSize: 3 };
  expectError('structure', () => new nn.GRU(session, { ...sizes, returnSequences: false }), /sequence: true/);
  expectError('shape', () => new nn.GRU(session, sizes).forward([[[1, 2]]], [[0, 0, 0]]), /sequence: true/);
  expectError('shape', () => new nn.LSTM(session, { ...sizes, sequence: true }).forward([[1, 2]]), /time/);
  const conv = { inChannels: 1, outChannels: 1, kernelSize: 2, padding: 'causal' };
  expectError('structure', () => new nn.Conv2d(session, conv), /valid, same/);
  const attention = new nn.MultiheadAttention(session, { embedDim: 2, numHeads: 1 });
  const query = [[[1, 2]]];
  expectError('structure', () => attention.forward({ query, padding: [[true]] }), /keyPaddingMask/);
  expectError('shape', () => attention.forward({ query, keyPaddingMask: [true] }), /keyPaddingMask/);
});
