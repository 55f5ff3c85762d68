import { type Dtype, nn, ops, optim, type Session, type Value } from 'reflexarc';

import { advance, hasFallen, restart, TRACK } from '../worlds/cartpole';
import { cartNetwork } from './mlp';

const CARTS = 64;
const HORIZON = 32;
const EPOCHS = 4;
const BATCHES = 4;
const DISCOUNT = 0.99;
const TRACE = 0.95;
const CLIP = 0.2;
const TRIALS = 16;

export const ROUND_STEPS = CARTS * HORIZON;
export const TRIAL_STEPS = 500;

/** One number for each cart. */
type Column<D extends Dtype = 'float32'> = Value<D, [null]>;

/** The three callables of PPO, over one actor and one critic. Actions 0, 1 and 2 push left, coast and push right. */
function makeAgent(session: Session) {
  const [actor, critic] = [cartNetwork(session, 'tanh', 3), cartNetwork(session, 'tanh', 1)];
  const column = () => session.placeholder({ shape: [null] });
  const obs = session.placeholder({ shape: [null, 4] });
  const [logits] = actor.forward(obs, []);
  const choice = new nn.Categorical({ logits });
  const value = ops.squeeze(critic.forward(obs, [])[0], 1) as Column;
  const drawn = ops.cast(choice.sample(), 'int32') as Column<'int32'>;
  const best = ops.cast(choice.mode(), 'int32') as Column<'int32'>;

  const action = session.placeholder({ shape: [null], dtype: 'int32' });
  const [logProb, advantage, target] = [column(), column(), column()];
  const ratio = ops.exp(ops.sub(choice.logProb(action), logProb));
  const edge = ops.div(ops.sub(advantage, ops.mean(advantage)), ops.add(ops.std(advantage), 1e-8));
  const gain = ops.minimum(ops.mul(ratio, edge), ops.mul(ops.clamp(ratio, 1 - CLIP, 1 + CLIP), edge));
  const loss = ops.sub(ops.mseLoss(value, target), ops.mean(ops.add(gain, ops.mul(0.01, choice.entropy()))));

  return {
    actor,
    act: session.makeCallable({ inputs: { obs }, outputs: { action: best } }),
    explore: session.makeCallable({
      inputs: obs,
      outputs: { action: drawn, logProb: choice.logProb(drawn) as Column, value },
    }),
    improve: session.makeCallable({
      inputs: { obs, action, logProb, advantage, target },
      updates: new optim.Adam(session, { learningRate: 1e-3 }).updates(loss),
    }),
  };
}

function freshCarts(count: number): Float32Array {
  const states = new Float32Array(4 * count);
  for (let cart = 0; cart < count; cart++) restart(states, 4 * cart);
  return states;
}

/** Proximal policy optimisation on the cart-pole, from random weights. */
export class Learner {
  readonly agent: ReturnType<typeof makeAgent>;
  private readonly carts = freshCarts(CARTS);
  // One row for each cart at each step of a round.
  private readonly obs = new Float32Array(4 * ROUND_STEPS);
  private readonly action = new Int32Array(ROUND_STEPS);
  private readonly logProb = new Float32Array(ROUND_STEPS);
  private readonly reward = new Float32Array(ROUND_STEPS);
  private readonly fell = new Uint8Array(ROUND_STEPS);
  private readonly value = new Float32Array(ROUND_STEPS + CARTS);
  private readonly advantage = new Float32Array(ROUND_STEPS + CARTS);

  constructor(session: Session) {
    this.agent = makeAgent(session);
  }

  private play(): void {
    const { carts } = this;
    for (let first = 0; first < ROUND_STEPS; first += CARTS) {
      const { action, logProb, value } = this.agent.explore(carts);
      this.obs.set(carts, 4 * first);
      this.action.set(action.data, first);
      this.logProb.set(logProb.data, first);
      this.value.set(value.data, first);
      for (let cart = 0; cart < CARTS; cart++) {
        advance(carts, 4 * cart, this.action[first + cart] - 1);
        this.reward[first + cart] =
          0.05 * (1 - Math.abs(carts[4 * cart]) / TRACK - 0.5 * Math.abs(carts[4 * cart + 2]));
        this.fell[first + cart] = Number(hasFallen(carts, 4 * cart));
        if (this.fell[first + cart]) restart(carts, 4 * cart);
      }
    }
    this.value.set(this.agent.explore(carts).value.data, ROUND_STEPS);
  }

  /** Generalised advantage estimation, from the last step back. */
  private judge(): void {
    const { advantage, value } = this;
    for (let row = ROUND_STEPS - 1; row >= 0; row--) {
      const future = this.fell[row] ? 0 : value[row + CARTS] + TRACE * advantage[row + CARTS];
      advantage[row] = this.reward[row] + DISCOUNT * future - value[row];
    }
  }

  /** Plays `ROUND_STEPS` steps, and learns from them. */
  round(): void {
    this.play();
    this.judge();
    const target = this.value.map((value, row) => value + this.advantage[row]);
    const size = ROUND_STEPS / BATCHES;
    for (let batch = 0; batch < EPOCHS * BATCHES; batch++) {
      const from = (batch % BATCHES) * size;
      this.agent.improve({
        obs: this.obs.subarray(4 * from, 4 * (from + size)),
        action: this.action.subarray(from, from + size),
        logProb: this.logProb.subarray(from, from + size),
        advantage: this.advantage.subarray(from, from + size),
        target: target.subarray(from, from + size),
      });
    }
  }

  /** The states of all its carts at some part, from 0 up to 1, of the way through the last round. */
  replay(part: number): Float32Array {
    const first = CARTS * Math.floor(part * HORIZON);
    return this.obs.subarray(4 * first, 4 * (first + CARTS));
  }

  /** For how many steps, of at most `TRIAL_STEPS`, its best actions keep a pole up on average. */
  examine(): number {
    const carts = freshCarts(TRIALS);
    let standing = Array.from({ length: TRIALS }, (_, cart) => cart);
    let total = 0;
    for (let step = 0; step < TRIAL_STEPS && standing.length; step++) {
      const { action } = this.agent.act({ obs: carts });
      for (const cart of standing) advance(carts, 4 * cart, action.data[cart] - 1);
      standing = standing.filter((cart) => !hasFallen(carts, 4 * cart));
      total += standing.length;
    }
    return total / TRIALS;
  }
}
