import { countOf } from './graph.mjs';
import { OnnxGraph } from './onnx-graph.mjs';
import { TfliteGraph } from './tflite-graph.mjs';

function dense(graph, x, to) {
  const shape = x.shape.with(-1, to);
  return graph.dense(x, graph.kernel([to, x.shape.at(-1)], countOf(shape)), graph.weights([to], 100), shape);
}

function conv(graph, x, { filters, kernel, stride = 1, pad = 0, group = 1 }) {
  const [batch, channels, side] = x.shape;
  const size = Math.floor((side + 2 * pad - kernel) / stride) + 1;
  const shape = [batch, filters, size, size];
  const weights = graph.kernel([filters, channels / group, kernel, kernel], countOf(shape));
  return graph.conv(x, weights, graph.weights([filters], 100), shape, { stride, pad, group });
}

function matmul(graph, a, b) {
  const shape = (a.shape.length < b.shape.length ? [b.shape[0], ...a.shape] : a.shape).with(
    -1,
    b.shape.at(-1),
  );
  graph.flops += 2 * countOf(shape) * a.shape.at(-1);
  return graph.matmul(a, b, shape);
}

const layers = (graph, x, sizes, activation) =>
  sizes.reduce((y, to, i) => dense(graph, i ? graph.map(activation, y) : y, to), x);

const mlp =
  ([inputs, ...sizes], activation, batch = null) =>
  (graph) =>
    layers(graph, graph.input('obs', [batch, inputs]), sizes, activation);

/** With `decays`, only the forget gate has a bias: without input, the state shrinks a little at each step. */
const lstm =
  ({ steps = 1, inputs, hidden, head, decays = false }) =>
  (graph) => {
    const x = graph.input('obs', [steps, null, inputs]);
    const state = ['h', 'c'].map((name) => graph.input(name, [1, null, hidden]));
    const weights = [inputs, hidden].map((size) =>
      graph.weights([4 * hidden, size], decays ? 1e3 * size : size),
    );
    const forgetOnly = (index) => (Math.floor(index / hidden) === 2 ? 2 : 0);
    const bias = decays ? graph.floats([4 * hidden], forgetOnly) : graph.weights([4 * hidden], 100);
    const [y, h, c] = graph.lstm(x, state, weights, bias);
    graph.flops += 8 * (inputs + hidden) * countOf(y.shape);
    graph.output('next_h', h);
    graph.output('next_c', c);
    return layers(graph, y, head, 'Elu');
  };

const convolutional = (channels, side, stages, head) => (graph) => {
  const image = graph.image('obs', [null, channels, side, side]);
  const x = graph.channelsFirst(stages.reduce((y, stage) => graph.map('Relu', conv(graph, y, stage)), image));
  return layers(graph, graph.reshape(x, [graph.batch, countOf(x.shape.slice(1))]), head, 'Relu');
};

const separable = (from, to) => [
  { filters: from, kernel: 3, stride: 2, pad: 1, group: from },
  { filters: to, kernel: 1 },
];

const residual = (planes, side, filters, blocks) => (graph) => {
  const layer = (y) => conv(graph, y, { filters, kernel: 3, pad: 1 });
  let x = graph.map('Relu', layer(graph.image('obs', [null, planes, side, side])));
  for (let block = 0; block < blocks; block++)
    x = graph.map('Relu', graph.map('Add', x, layer(graph.map('Relu', layer(x)))));
  return graph.channelsFirst(conv(graph, x, { filters: 2, kernel: 1 }));
};

const ensemble = (members, sizes) => (graph) =>
  sizes.slice(1).reduce(
    (x, to, i) => {
      const weights = graph.weights([members, sizes[i], to], sizes[i]);
      const product = matmul(graph, i ? graph.map('Relu', x) : x, weights);
      return graph.map('Add', product, graph.weights([members, 1, to], 100));
    },
    graph.input('obs', [null, sizes[0]]),
  );

const transformer = (blocks, tokens, width, heads) => (graph) => {
  const mask = graph.floats([tokens, tokens], (at) => (at % tokens > at / tokens ? -1e9 : 0));
  const scale = graph.floats([], () => Math.sqrt(heads / width));
  const normalized = (x) => graph.layerNorm(x, graph.weights([width], 1), graph.weights([width], 100));
  const reshaped = (x, ...sizes) => graph.reshape(x, [graph.batch, tokens, ...sizes]);
  const byHead = (x, order) => graph.transpose(reshaped(x, heads, width / heads), order);
  let x = graph.input('obs', [null, tokens, width]);
  for (let block = 0; block < blocks; block++) {
    const [q, k, v] = graph.split(dense(graph, normalized(x), 3 * width), 3);
    const scores = matmul(graph, byHead(q, [0, 2, 1, 3]), byHead(k, [0, 2, 3, 1]));
    const shares = graph.map('Softmax', graph.map('Add', graph.map('Mul', scores, scale), mask));
    const mixed = graph.transpose(matmul(graph, shares, byHead(v, [0, 2, 1, 3])), [0, 2, 1, 3]);
    x = graph.map('Add', x, dense(graph, reshaped(mixed, width), width));
    x = graph.map('Add', x, layers(graph, normalized(x), [4 * width, width], 'Relu'));
  }
  return x;
};

const LSTM_STATE = { h: 'next_h', c: 'next_c' };
const ATARI = [
  { filters: 32, kernel: 8, stride: 4 },
  { filters: 64, kernel: 4, stride: 2 },
  { filters: 64, kernel: 3 },
];
// With odd sides, TFLite's padding is PyTorch's.
const MOBILE = [
  { filters: 24, kernel: 3, stride: 2, pad: 1 },
  ...separable(24, 48),
  ...separable(48, 96),
  ...separable(96, 96),
];

const pixels = convolutional(4, 84, ATARI, [512, 6]);
const attention = transformer(3, 32, 128, 4);

export const WORKLOADS = {
  tiny: { about: '8-64-64-4, tanh', build: mlp([8, 64, 64, 4], 'Tanh') },
  walker: { about: '48-512-256-128-12, ELU', build: mlp([48, 512, 256, 128, 12], 'Elu') },
  uneven: { about: '37-203-101-7, tanh, 7 agents', batch: 7, build: mlp([37, 203, 101, 7], 'Tanh') },
  memory: {
    about: 'LSTM of 256, one step',
    state: LSTM_STATE,
    build: lstm({ inputs: 64, hidden: 256, head: [128, 12] }),
  },
  amp: {
    about: 'LSTM of 32, over 128 samples',
    state: LSTM_STATE,
    build: lstm({ steps: 128, inputs: 1, hidden: 32, head: [1] }),
  },
  pixels: { about: 'Atari CNN on 4×84×84', build: pixels },
  mobile: { about: 'depthwise CNN on 3×97×97', build: convolutional(3, 97, MOBILE, [64, 6]) },
  board: { about: '4 residual blocks of 64, 4 boards of 9×9', batch: 4, build: residual(8, 9, 64, 4) },
  crowd: { about: '24-128-128-4, 1,024 agents', batch: 1024, build: mlp([24, 128, 128, 4], 'Tanh') },
  ensemble: { about: '10 × 23-256-256-1, batch 32', batch: 32, build: ensemble(10, [23, 256, 256, 1]) },
  attention: { about: '3 layers, 32 tokens of 128', build: attention },
  'pixels-int8': { about: 'the same CNN, quantised', quantised: true, build: pixels },
  'attention-int8': { about: 'the same transformer, quantised', quantised: true, build: attention },
};

/** Models that the comparisons within reflexarc use. */
export const EXTRAS = {
  single: { build: mlp([48, 512, 256, 128, 12], 'Elu', 1) },
  decaying: { state: LSTM_STATE, build: lstm({ inputs: 64, hidden: 256, head: [12], decays: true }) },
};

/** `format` is 'onnx' or 'tflite'. The last output is the action. */
export function makeModel({ build, ...settings }, format) {
  const graph = new (format === 'onnx' ? OnnxGraph : TfliteGraph)(settings);
  graph.output('action', build(graph));
  return { bytes: graph.bytes(), flops: graph.flops, weightBytes: graph.weightBytes };
}
