const { nn, ops } = require('reflexarc');

const { expectClose, expectError, numbers, useSession } = require('./support.js');

const fixture = useSession();

test('a layer gives a value, and a recurrent one its state too', () => {
  const { session } = fixture;
  const x = session.placeholder({ shape: [null, 3] });
  expect(new nn.Linear(session, { inFeatures: 3, outFeatures: 2 }).forward(x).shape).toEqual([null, 2]);
  const h = session.placeholder({ shape: [null, 4] });
  const [y, state] = new nn.LSTM(session, { inputSize: 3, hiddenSize: 4 }).forward(x, [h, h]);
  expect([y, ...state].map(({ shape }) => shape)).toEqual(Array(3).fill([null, 4]));
});

test('assigning a variable ties two layers', () => {
  const { session } = fixture;
  const embedding = new nn.Embedding(session, { numEmbeddings: 2, embeddingDim: 2 });
  const head = new nn.Linear(session, { inFeatures: 2, outFeatures: 2, bias: false });
  head.weight = embedding.weight;
  embedding.weight.set([1, 2, 3, 4]);
  const model = new nn.Sequential(session, { steps: [embedding, head] });
  expect([...model.namedVariables().keys()]).toEqual(['0.weight']);
  expect(numbers(session.makeCallable(model)([1]))).toEqual([11, 25]);
  expectError('shape', () => (head.weight = session.variable([1, 2])));
  expectError('structure', () => (model[0] = head));
  expect(head.weight).toBe(embedding.weight);
});

test('a subclass of a layer keeps its variables, and its forward is used everywhere', () => {
  class Doubled extends nn.Linear {
    forward(x) {
      return ops.mul(2, super.forward(x));
    }
  }
  const { session } = fixture;
  const layer = new Doubled(session, { inFeatures: 1, outFeatures: 1 });
  layer.weight.set([3]);
  layer.bias.set([1]);
  const model = new nn.Sequential(session, { steps: [layer] });
  expect([...model.namedVariables().keys()]).toEqual(['0.weight', '0.bias']);
  expectClose(session.makeCallable(model)([2]), [14]);
  expect(model.copy()[0]).toBeInstanceOf(Doubled);
});

test.each([
  ['structure', /Linear.*outFeatures/, 'Linear', { inFeatures: 2 }],
  ['structure', /outFeature\b/, 'Linear', { inFeatures: 2, outFeature: 2 }],
  ['structure', /inFeatures/, 'Linear', { inFeatures: -1, outFeatures: 2 }],
  ['structure', /inFeatures/, 'Linear', { inFeatures: 1.5, outFeatures: 2 }],
  ['structure', /layout/, 'Linear', { inFeatures: 2, outFeatures: 2, layout: 'jax' }],
  ['structure', /relu.*rellu/, 'Linear', { inFeatures: 2, outFeatures: 2, activation: 'rellu' }],
  ['limit', /./, 'Linear', { inFeatures: 2 ** 20, outFeatures: 2 ** 20 }],
  ['shape', /groups/, 'Conv2d', { inChannels: 3, outChannels: 4, kernelSize: 1, groups: 2 }],
  ['structure', /kernelSize/, 'Conv2d', { inChannels: 3, outChannels: 4 }],
  ['structure', /normalizedShape/, 'LayerNorm', {}],
  ['shape', /heads/, 'MultiheadAttention', { embedDim: 5, numHeads: 2 }],
  ['structure', /plain object/, 'Linear', 4],
])('bad arguments throw %s, matching %s', (code, message, kind, args) => {
  expectError(code, () => new nn[kind](fixture.session, args), message);
});

test('an index outside an embedding is an error', () => {
  const { session } = fixture;
  const look = session.makeCallable(new nn.Embedding(session, { numEmbeddings: 3, embeddingDim: 2 }));
  for (const index of [3, -1]) expectError('index', () => look([index]));
});
