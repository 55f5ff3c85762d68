const { nn, spec } = require('reflexarc');

const { onnxFile } = require('../support/onnx-writer.js');
const { useSession } = require('./support.js');

const fixture = useSession();

test('a summary lists the layers, and counts weights and multiply-adds', () => {
  const { session } = fixture;
  const network = new nn.Q(session, {
    inputSpec: { image: spec.tensor([2, 5, 5], 'uint8') },
    actionSpec: spec.bounded([], 'int32', 0, 2),
    conv: [{ outChannels: 4, kernelSize: 3 }],
    rnn: { type: 'gru', hiddenSize: 10 },
  });
  const multiplyAdds = 4 * 9 * 18 + 30 * (36 + 10) + 3 * 10;
  expect(network.summary().split('\n')).toEqual([
    'Q',
    'Inputs:',
    '  image  uint8[?, 2, 5, 5]',
    'Outputs:',
    '  float32[?, 3]',
    'State:',
    '  float32[?, 10]',
    'Layers:',
    '  encoder.conv.image.0  Conv2d, 76 weights',
    '  encoder.conv.image.1  Activation',
    '  encoder.hidden        Sequential',
    '  encoder.rnn           GRU, 1,440 weights',
    '  head                  Linear, 33 weights',
    'Weights: 1,549 in 8 variables (1,549 trainable, 6,196 bytes)',
    `Multiply-adds a call: ${multiplyAdds.toLocaleString('en')} (with 1 for each ?)`,
  ]);
  expect(network.origin).toBeUndefined();
});

test('that of a loaded model lists its operators', async () => {
  const weights = { w: { shape: [3, 2], data: Array(6).fill(1) } };
  const nodes = ['h = MatMul(x, w)', 'y = Tanh(h)'];
  const model = await fixture.session.load(
    onnxFile({ opset: 17, inputs: { x: ['float32', 4, 3] }, outputs: { y: null }, weights, nodes }),
  );
  expect(model.origin).toMatchObject({ format: 'ONNX', likelyState: {}, operators: { MatMul: 1, Tanh: 1 } });
  expect(model.summary()).toMatch(
    /\(ONNX\)\n[^]*Operators:[^]* {2}MatMul {2}1\n[^]*Multiply-adds a call: 24$/,
  );
});

test('it says what it can of a network whose sizes are open', () => {
  const { session } = fixture;
  expect(new nn.Flatten(session).summary()).toBe('Flatten\nWeights: 0 in 0 variables (0 trainable, 0 bytes)');
  expect(new nn.Conv1d(session, { inChannels: 1, outChannels: 1, kernelSize: 3 }).summary()).toMatch(
    /depend on the inputs$/,
  );
  const long = new nn.GRU(session, {
    inputSize: 1,
    hiddenSize: 2,
    sequence: true,
    inputSpec: spec.tensor([300, 1]),
  });
  expect(long.summary()).toMatch(/call: 5,400 /);
});
