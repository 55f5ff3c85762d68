// Soft actor-critic, on a pendulum. The replay buffer is variables, so a step of learning copies nothing in.
import { nest, nn, ops, optim, spec } from 'reflexarc';

import { Pendulum } from './worlds.js';

const [CAPACITY, BATCH, WARM_UP, EPISODE] = [20_000, 64, 400, 200];
const [DISCOUNT, TAU, TARGET_ENTROPY] = [0.98, 0.01, -1];

class ReplayBuffer extends nn.Module {
  /** @param {import('reflexarc').Session} session */
  constructor(session) {
    super(session);
    const column = (/** @type {number[]} */ shape) =>
      session.variable(0, { shape: [CAPACITY, ...shape], trainable: false });
    this.columns = { obs: column([3]), action: column([1]), reward: column([]), next: column([3]) };
    this.count = session.variable(0, { dtype: 'int32' });

    const row = nest.map(({ shape }) => session.placeholder({ shape: [1, ...shape.slice(1)] }), this.columns);
    const place = ops.reshape(ops.remainder(this.count, CAPACITY), [1, 1]);
    const writes = nest.map((all, one) => all.scatterNdUpdate(place, one), this.columns, row);
    this.add = session.makeCallable({
      inputs: row,
      updates: [[this.count, ops.after(nest.flatten(writes), () => ops.add(this.count, 1))]],
    });
  }

  /** A symbolic batch, drawn afresh in each call. */
  sample() {
    const shares = ops.rand([BATCH], { session: this.session, dtype: 'float64' });
    const rows = ops.cast(ops.mul(shares, ops.minimum(this.count, CAPACITY)), 'int32');
    return nest.map((all) => ops.indexSelect(all, 0, rows), this.columns);
  }
}

export class Sac extends nn.Module {
  /** @param {import('reflexarc').Session} session */
  constructor(session) {
    super(session);
    const body = {
      inputSpec: spec.tensor([3]),
      actionSpec: spec.bounded([1], 'float32', -2, 2),
      hiddenSizes: [64, 64],
    };
    this.actor = new nn.ActorDistribution(session, {
      ...body,
      distribution: 'squashedNormal',
      stateDependentScale: true,
    });
    this.critics = new nn.Critic(session, body).makeParallel(2);
    this.targets = this.critics.copy();
    this.logTemperature = session.variable(-1);
    this.buffer = new ReplayBuffer(session);
    this.optimizer = new optim.Adam(session, { learningRate: 2e-3 });
    this.explore = session.makeCallable(this.actor, { action: 'sample' });
    session.makeCallable({ updates: nn.hardUpdate(this.targets, this.critics) })();

    const { obs, action, reward, next } = this.buffer.sample();
    const temperature = ops.exp(this.logTemperature);
    /** What the actor does in a state is worth this to the more doubtful critic, its entropy included. */
    const judge = (/** @type {typeof this.critics} */ critics, /** @type {typeof obs} */ state) => {
      const [policy] = this.actor.forward(state);
      const drawn = policy.sample();
      const logProb = ops.sum(policy.logProb(drawn), 1);
      return {
        logProb,
        worth: ops.sub(ops.amin(critics.forward([state, drawn])[0], 1), ops.mul(temperature, logProb)),
      };
    };
    const goal = ops.add(reward, ops.mul(DISCOUNT, judge(this.targets, next).worth));
    const [guesses] = this.critics.forward([obs, action]);
    const criticLoss = ops.mseLoss(guesses, ops.expandAs(ops.unsqueeze(goal, 1), guesses));
    const { logProb, worth } = judge(this.critics, obs);
    const temperatureLoss = ops.mul(this.logTemperature, ops.sub(-TARGET_ENTROPY, ops.mean(logProb)));
    // Each loss trains only the variables that it is given, so nothing needs stopGradient.
    this.improve = session.makeCallable({
      updates: [
        ...this.optimizer.updates(criticLoss, this.critics),
        ...this.optimizer.updates(ops.neg(ops.mean(worth)), this.actor),
        ...this.optimizer.updates(temperatureLoss, [this.logTemperature]),
        ...nn.softUpdate(this.targets, this.critics, TAU),
      ],
    });
  }
}

/**
 * Gives the agent, after calling `report` with each episode's return.
 * @param {import('reflexarc').Session} session
 * @param {{ episodes?: number, random?: () => number, report?: (total: number) => void }} options
 */
export function trainSac(session, { episodes = 30, random = Math.random, report } = {}) {
  const agent = new Sac(session);
  for (let episode = 0; episode < episodes; episode++) {
    const world = new Pendulum(random);
    let total = 0;
    for (let step = 0; step < EPISODE; step++) {
      const { obs } = world;
      const action = agent.explore(obs);
      const reward = world.step(Number(action.data[0]));
      agent.buffer.add({ obs, action, reward: [reward], next: world.obs });
      if (episode * EPISODE + step >= WARM_UP) agent.improve();
      total += reward;
    }
    report?.(total);
  }
  return agent;
}
