// Runs in the page: one Adam step of the same network, on the same batch, in each library.
import * as jax from '@jax-js/jax';
import * as tf from '@tensorflow/tfjs-core';
import '@tensorflow/tfjs-core/dist/public/chained_ops/register_all_chained_ops.js';
import '@tensorflow/tfjs-core/dist/register_all_gradients.js';
import { setThreadsCount, setWasmPaths } from '@tensorflow/tfjs-backend-wasm';

import { createSession, nest, ops, optim } from '/dist/index.js';
import { timeTogether } from './timing.mjs';

const [RATE, BETA1, BETA2, EPSILON] = [1e-3, 0.9, 0.999, 1e-8];
const CHECKED_STEPS = 20;

function noise(shape, scale) {
  const length = shape.reduce((product, size) => product * size);
  return { shape, data: Float32Array.from({ length }, () => scale * (2 * Math.random() - 1)) };
}

// Each gives a function that copies the batch in, takes a step, and reads the loss.
const LIBRARIES = {
  async reflexarc(layers, x, y) {
    const session = await createSession();
    const inputs = [x, y].map(({ shape }) => session.placeholder({ shape }));
    const guess = nest
      .map((tensor) => session.variable(tensor), layers)
      .reduce((h, [w, b], at) => ops.add(ops.matmul(at ? ops.tanh(h) : h, w), b), inputs[0]);
    const loss = ops.mseLoss(guess, inputs[1]);
    const updates = new optim.Adam(session, { learningRate: RATE }).updates(loss);
    const step = session.makeCallable({ inputs, outputs: loss, updates });
    return () => step(x.data, y.data);
  },

  async 'TF.js'(layers, x, y) {
    setWasmPaths('/training-peers/@tensorflow/tfjs-backend-wasm/dist/');
    setThreadsCount(1);
    if (!(await tf.setBackend('wasm'))) throw new Error('TF.js has no wasm backend');
    const tensor = ({ data, shape }) => tf.tensor(data.slice(), shape);
    const variables = layers.map((layer) => layer.map((part) => tf.variable(tensor(part))));
    const optimizer = tf.train.adam(RATE, BETA1, BETA2, EPSILON);
    const loss = () => {
      const guess = variables.reduce(
        (h, [w, b], at) => tf.add(tf.matMul(at ? tf.tanh(h) : h, w), b),
        tensor(x),
      );
      return tf.mean(tf.squaredDifference(guess, tensor(y)));
    };
    return () => tf.tidy(() => optimizer.minimize(loss, true).dataSync()[0]);
  },

  /** An operation there consumes its operands, unless they are passed as `.ref`. */
  async 'jax-js'(layers, x, y) {
    await jax.init('wasm');
    jax.defaultDevice('wasm');
    const np = jax.numpy;
    const array = ({ data, shape }) => np.array(data.slice()).reshape(shape);
    const loss = (weights, input, target) => {
      let h = input;
      for (let at = 0; at < weights.length; at += 2)
        h = np.matmul(at ? np.tanh(h) : h, weights[at]).add(weights[at + 1]);
      return np.mean(np.square(h.sub(target)));
    };
    const update = jax.jit(([weights, means, squares], input, target, [first, second]) => {
      const [value, gradients] = jax.valueAndGrad(loss)(jax.tree.ref(weights), input, target);
      const m = gradients.map((g, at) => means[at].mul(BETA1).add(g.ref.mul(1 - BETA1)));
      const v = gradients.map((g, at) => squares[at].mul(BETA2).add(np.square(g).mul(1 - BETA2)));
      const next = weights.map((w, at) =>
        w.sub(m[at].ref.mul(first.ref).div(np.sqrt(v[at].ref.mul(second.ref)).add(EPSILON))),
      );
      jax.tree.dispose([first, second]);
      return [value, [next, m, v]];
    });
    const zeros = () => layers.flat().map(({ shape }) => np.zeros(shape));
    let [state, steps] = [[layers.flat().map(array), zeros(), zeros()], 0];
    return () => {
      steps++;
      const corrections = [RATE / (1 - BETA1 ** steps), 1 / (1 - BETA2 ** steps)];
      const factors = corrections.map((factor) => array({ data: Float32Array.of(factor), shape: [] }));
      const [value, next] = update(state, array(x), array(y), factors);
      state = next;
      return value.dataSync()[0];
    };
  },
};

export async function race({ sizes, batch }) {
  const layers = sizes
    .slice(1)
    .map((size, at) => [noise([sizes[at], size], sizes[at] ** -0.5), noise([size], 0.1)]);
  const [x, y] = [sizes[0], sizes.at(-1)].map((size) => noise([batch, size], 1));
  const entrants = {};
  let expected;
  for (const [name, make] of Object.entries(LIBRARIES)) {
    const step = await make(layers, x, y);
    const loss = Array.from({ length: CHECKED_STEPS }, step).at(-1);
    expected ??= loss;
    if (!(Math.abs(loss / expected - 1) < 1e-3))
      throw new Error(`${name} reaches a loss of ${loss}, not ${expected}`);
    entrants[name] = { step };
  }
  return timeTogether(entrants);
}
