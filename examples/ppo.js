// Proximal policy optimisation, on a cart-pole.
import { nest, nn, ops, optim, spec } from 'reflexarc';

import { CartPoles } from './worlds.js';

const [WORLDS, HORIZON, EPOCHS, BATCH] = [16, 32, 6, 128];
const [RATE, DISCOUNT, TRACE, CLIP] = [1.5e-3, 0.99, 0.95, 0.2];
/** For each step. This scale keeps the values near 1. */
const REWARD = 1 - DISCOUNT;
const ROWS = WORLDS * HORIZON;

export class Ppo extends nn.Module {
  /** @param {import('reflexarc').Session} session */
  constructor(session) {
    super(session);
    const body = /** @type {const} */ ({
      inputSpec: spec.tensor([4]),
      hiddenSizes: [64, 64],
      activation: 'tanh',
      initializer: { type: 'orthogonal', gain: Math.SQRT2 },
      biasInitializer: 0,
    });
    this.actor = new nn.ActorDistribution(session, { ...body, actionSpec: spec.bounded([], 'int32', 0, 1) });
    this.critic = new nn.Value(session, body);
    this.learningRate = session.variable(RATE, { trainable: false });
    this.optimizer = new optim.Adam(session, { learningRate: this.learningRate, eps: 1e-5 });

    const obs = session.placeholder({ shape: [null, 4] });
    const [policy] = this.actor.forward(obs);
    const [value] = this.critic.forward(obs);
    const drawn = ops.cast(policy.sample(), 'int32');
    this.explore = session.makeCallable({
      inputs: obs,
      outputs: { action: drawn, logProb: ops.cast(policy.logProb(drawn), 'float32'), value },
    });

    // `improve` gets a whole rollout, and draws its own batch from it.
    const column = () => session.placeholder({ shape: [ROWS] });
    const rollout = {
      obs: session.placeholder({ shape: [ROWS, 4] }),
      action: session.placeholder({ shape: [ROWS], dtype: 'int32' }),
      logProb: column(),
      advantage: column(),
      value: column(),
    };
    const rows = ops.randint(0, ROWS, [BATCH], { session });
    const batch = nest.map((all) => ops.indexSelect(all, 0, rows), rollout);
    const [current] = this.actor.forward(batch.obs);
    const ratio = ops.exp(ops.sub(current.logProb(batch.action), batch.logProb));
    const edge = ops.div(
      ops.sub(batch.advantage, ops.mean(batch.advantage)),
      ops.add(ops.std(batch.advantage), 1e-8),
    );
    const gain = ops.minimum(ops.mul(ratio, edge), ops.mul(ops.clamp(ratio, 1 - CLIP, 1 + CLIP), edge));
    const error = ops.mseLoss(this.critic.forward(batch.obs)[0], ops.add(batch.value, batch.advantage));
    /** @type {optim.Gradients} */
    const gradients = ops.gradients(ops.sub(ops.mul(0.5, error), ops.mean(gain)), this);
    this.improve = session.makeCallable({
      inputs: rollout,
      updates: this.optimizer.apply(optim.clipGradNorm(gradients, 0.5)),
    });
  }

  /**
   * Plays `HORIZON` steps in each world and learns from them. Gives the lengths of the episodes that ended.
   * @param {CartPoles} worlds
   */
  round(worlds) {
    const [obs, action] = [new Float32Array(4 * ROWS), new Int32Array(ROWS)];
    const [logProb, done] = [new Float32Array(ROWS), new Float32Array(ROWS)];
    const [value, advantage] = [new Float32Array(ROWS + WORLDS), new Float32Array(ROWS + WORLDS)];
    const lengths = [];
    for (let row = 0; row < ROWS; row += WORLDS) {
      const chosen = this.explore(worlds.obs);
      obs.set(worlds.obs, 4 * row);
      action.set(chosen.action.data, row);
      logProb.set(chosen.logProb.data, row);
      value.set(chosen.value.data, row);
      const outcome = worlds.step(chosen.action.data);
      done.set(outcome.done, row);
      lengths.push(...outcome.lengths);
    }
    // Generalised advantage estimation, from the last step back.
    value.set(this.explore(worlds.obs).value.data, ROWS);
    for (let row = ROWS - 1; row >= 0; row--) {
      const future = value[row + WORLDS] + TRACE * advantage[row + WORLDS];
      advantage[row] = REWARD + DISCOUNT * (1 - done[row]) * future - value[row];
    }
    const rollout = {
      obs,
      action,
      logProb,
      advantage: advantage.subarray(0, ROWS),
      value: value.subarray(0, ROWS),
    };
    for (let step = 0; step < (EPOCHS * ROWS) / BATCH; step++) this.improve(rollout);
    return lengths;
  }
}

/**
 * Gives the agent, after calling `report` with each episode's length.
 * @param {import('reflexarc').Session} session
 * @param {{ rounds?: number, random?: () => number, report?: (length: number) => void }} options
 */
export function trainPpo(session, { rounds = 100, random = Math.random, report } = {}) {
  const [agent, worlds] = [new Ppo(session), new CartPoles(WORLDS, random)];
  for (let round = 0; round < rounds; round++) {
    agent.learningRate.set(RATE * (1 - round / rounds));
    for (const length of agent.round(worlds)) report?.(length);
  }
  return agent;
}
