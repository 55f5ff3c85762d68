import { Graph } from './graph.mjs';

function dense(graph, x, from, to, rows = 1) {
  graph.flops += 2 * rows * from * to;
  return graph.op('Add', [
    graph.op('MatMul', [x, graph.weights([from, to], from)]),
    graph.weights([to], 100),
  ]);
}

function layers(graph, x, sizes, activation, rows) {
  const layer = (y, to, i) => dense(graph, i ? graph.op(activation, [y]) : y, sizes[i], to, rows);
  return sizes.slice(1).reduce(layer, x);
}

const mlp =
  (sizes, activation, batch = null) =>
  (graph) =>
    layers(graph, graph.input('obs', [batch, sizes[0]]), sizes, activation);

/** With `decays`, only the forget gate has a bias: without input, the state shrinks a little at each step. */
const lstm =
  (inputs, hidden, head, decays = false) =>
  (graph) => {
    const [first, gates] = [graph.integers([0]), 4 * hidden];
    const x = graph.op('Unsqueeze', [graph.input('obs', [null, inputs]), first]);
    const state = ['h', 'c'].map((name) => graph.input(name, [1, null, hidden]));
    const weights = [inputs, hidden].map((size) =>
      graph.weights([1, gates, size], decays ? 1e3 * size : size),
    );
    const forgetOnly = (index) => (Math.floor(index / hidden) === 2 ? 2 : 0);
    const bias = decays ? graph.floats([1, 2 * gates], forgetOnly) : graph.weights([1, 2 * gates], 100);
    const [, h, c] = graph.multiple('LSTM', [x, ...weights, bias, '', ...state], 3, { hidden_size: hidden });
    graph.flops += 2 * (inputs + hidden) * gates;
    graph.output('next_h', h);
    graph.output('next_c', c);
    return layers(graph, graph.op('Squeeze', [h, first]), [hidden, ...head], 'Elu');
  };

const convolutional = (channels, side, stages, head) => (graph) => {
  let x = graph.input('obs', [null, channels, side, side]);
  let [depth, size] = [channels, side];
  for (const { filters, kernel, stride = 1, pad = 0, group = 1 } of stages) {
    const fanIn = (depth / group) * kernel ** 2;
    const parameters = [
      graph.weights([filters, depth / group, kernel, kernel], fanIn),
      graph.weights([filters], 100),
    ];
    const attributes = { strides: [stride, stride], pads: [pad, pad, pad, pad], group };
    x = graph.op('Relu', [graph.op('Conv', [x, ...parameters], attributes)]);
    [depth, size] = [filters, Math.floor((size + 2 * pad - kernel) / stride) + 1];
    graph.flops += 2 * size ** 2 * filters * fanIn;
  }
  return layers(graph, graph.op('Flatten', [x]), [depth * size ** 2, ...head], 'Relu');
};

const separable = (from, to) => [
  { filters: from, kernel: 3, stride: 2, pad: 1, group: from },
  { filters: to, kernel: 1 },
];

const ensemble = (members, sizes) => (graph) =>
  sizes.slice(1).reduce(
    (x, to, i) => {
      graph.flops += 2 * members * sizes[i] * to;
      const weights = graph.weights([members, sizes[i], to], sizes[i]);
      const product = graph.op('MatMul', [i ? graph.op('Relu', [x]) : x, weights]);
      return graph.op('Add', [product, graph.weights([members, 1, to], 100)]);
    },
    graph.input('obs', [null, sizes[0]]),
  );

const transformer = (blocks, tokens, width, heads) => (graph) => {
  const mask = graph.floats([tokens, tokens], (at) => (at % tokens > at / tokens ? -1e9 : 0));
  const scale = graph.floats([], () => Math.sqrt(heads / width));
  const normalized = (x) =>
    graph.op('LayerNormalization', [x, graph.weights([width], 1), graph.weights([width], 100)]);
  const reshaped = (x, ...sizes) => graph.op('Reshape', [x, graph.integers([-1, tokens, ...sizes])]);
  const byHead = (x, perm) => graph.op('Transpose', [reshaped(x, heads, width / heads)], { perm });
  let x = graph.input('obs', [null, tokens, width]);
  for (let block = 0; block < blocks; block++) {
    const [q, k, v] = graph.multiple('Split', [dense(graph, normalized(x), width, 3 * width, tokens)], 3, {
      axis: 2,
    });
    const scores = graph.op('MatMul', [byHead(q, [0, 2, 1, 3]), byHead(k, [0, 2, 3, 1])]);
    const shares = graph.op('Softmax', [graph.op('Add', [graph.op('Mul', [scores, scale]), mask])]);
    const mixed = graph.op('Transpose', [graph.op('MatMul', [shares, byHead(v, [0, 2, 1, 3])])], {
      perm: [0, 2, 1, 3],
    });
    graph.flops += 4 * tokens ** 2 * width;
    x = graph.op('Add', [x, dense(graph, reshaped(mixed, width), width, width, tokens)]);
    x = graph.op('Add', [x, layers(graph, normalized(x), [width, 4 * width, width], 'Relu', tokens)]);
  }
  return x;
};

const LSTM_STATE = { h: 'next_h', c: 'next_c' };
const ATARI = [
  { filters: 32, kernel: 8, stride: 4 },
  { filters: 64, kernel: 4, stride: 2 },
  { filters: 64, kernel: 3 },
];
const MOBILE = [
  { filters: 24, kernel: 3, stride: 2, pad: 1 },
  ...separable(24, 48),
  ...separable(48, 96),
  ...separable(96, 96),
];

export const WORKLOADS = {
  tiny: { about: '8-64-64-4, tanh', build: mlp([8, 64, 64, 4], 'Tanh') },
  walker: { about: '48-512-256-128-12, ELU', build: mlp([48, 512, 256, 128, 12], 'Elu') },
  uneven: { about: '37-203-101-7, tanh, 7 agents', batch: 7, build: mlp([37, 203, 101, 7], 'Tanh') },
  memory: { about: 'LSTM of 256, one step', state: LSTM_STATE, build: lstm(64, 256, [128, 12]) },
  pixels: { about: 'Atari CNN on 4×84×84', build: convolutional(4, 84, ATARI, [512, 6]) },
  mobile: { about: 'depthwise CNN on 3×96×96', build: convolutional(3, 96, MOBILE, [64, 6]) },
  crowd: { about: '24-128-128-4, 1,024 agents', batch: 1024, build: mlp([24, 128, 128, 4], 'Tanh') },
  ensemble: { about: '10 × 23-256-256-1, batch 32', batch: 32, build: ensemble(10, [23, 256, 256, 1]) },
  attention: { about: '3 layers, 32 tokens of 128', build: transformer(3, 32, 128, 4) },
};

/** Models that the comparisons within reflexarc use. */
export const EXTRAS = {
  single: { build: mlp([48, 512, 256, 128, 12], 'Elu', 1) },
  decaying: { state: LSTM_STATE, build: lstm(64, 256, [12], true) },
};

export function makeModel({ build }) {
  const graph = new Graph();
  graph.output('action', build(graph));
  return { bytes: graph.bytes(), flops: graph.flops, weightBytes: graph.weightBytes };
}
