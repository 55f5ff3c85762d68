/**
 * The bits that the plain build gives for some agents, by model and then by agent. It is sent to browsers as text,
 * so it may use nothing from outside.
 */
module.exports = async function agentBits({ createSession, nn, ops, spec }, first, count) {
  const session = await createSession({ deterministic: true, seed: 3 });
  const layer = (kind, args) => new nn[kind](session, args);
  const linear = (inFeatures, outFeatures) => layer('Linear', { inFeatures, outFeatures });
  const conv = (inChannels, outChannels, more) =>
    layer('Conv2d', { inChannels, outChannels, kernelSize: 3, padding: 1, ...more });
  const models = {
    dense: [[37], linear(37, 203), 'elu', linear(203, 41), 'tanh', linear(41, 3), 'softmax'],
    narrow: [[19], linear(19, 1), 'softplus', ops.sin, (x) => ops.pow(ops.abs(x), 0.3)],
    recurrent: [
      [6],
      layer('LSTM', { inputSize: 6, hiddenSize: 21 }),
      layer('GRU', { inputSize: 21, hiddenSize: 10 }),
    ],
    pixels: [
      [3, 9, 9],
      ...[conv(3, 10), 'silu', conv(10, 10, { groups: 10, stride: 2 }), conv(10, 2)],
      ...[layer('AvgPool2d', { kernelSize: 2 }), (x) => ops.mean(x, [2, 3])],
    ],
    board: [[32, 6, 7], conv(32, 32), 'relu', (x) => ops.rfft(ops.mean(x, 1))],
    attention: [
      [5, 12],
      layer('LayerNorm', { normalizedShape: 12 }),
      layer('MultiheadAttention', { embedDim: 12, numHeads: 2, causal: true }),
      ...['gelu', (x) => ops.sum(x, 1)],
    ],
  };
  const bits = {};
  for (const [name, [shape, ...steps]] of Object.entries(models)) {
    const act = session.makeCallable(layer('Sequential', { steps, inputSpec: spec.tensor(shape) }));
    const size = shape.reduce((a, b) => a * b);
    const valueAt = (_, i) => (((first * size + i) * 7919) % 1013) / 300 - 1.7;
    const obs = Float32Array.from({ length: count * size }, valueAt);
    act(obs);
    const words = [...new Uint32Array(act(obs).data.slice().buffer)];
    const width = words.length / count;
    bits[name] = Array.from({ length: count }, (_, row) => words.slice(row * width, (row + 1) * width));
  }
  session.close();
  return bits;
};
