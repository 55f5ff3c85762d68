import { nn, ops, type Session } from 'reflexarc';

import checkpoints from '../checkpoints.json';
import { bars, History } from '../ui/charts';
import { find, formatCount, setText, showError } from '../ui/dom';
import { simulate } from '../ui/loop';
import { CartScene } from '../worlds/cart-scene';

function tanhLayers(session: Session) {
  const linear = (inFeatures: number) => new nn.Linear(session, { inFeatures, outFeatures: 64 });
  return new nn.Sequential(session, { steps: [linear(4), ops.tanh, linear(64), ops.tanh] });
}

/**
 * Stable-Baselines3's MlpPolicy under its own names. `session.load` would rebuild it from the zip, but gives
 * only the action; this page also plots the chances and the value.
 */
class ActorCritic extends nn.Module {
  mlp_extractor = { policy_net: tanhLayers(this.session), value_net: tanhLayers(this.session) };
  action_net = new nn.Linear(this.session, { inFeatures: 64, outFeatures: 3 });
  value_net = new nn.Linear(this.session, { inFeatures: 64, outFeatures: 1 });

  makeCallable() {
    const obs = this.session.placeholder({ shape: [1, 4] });
    const [actor] = this.mlp_extractor.policy_net.forward(obs, []);
    const [critic] = this.mlp_extractor.value_net.forward(obs, []);
    const chances = ops.softmax(this.action_net.forward(actor), -1);
    return this.session.makeCallable({
      inputs: { obs },
      outputs: { chances, action: ops.argmax(chances, -1, true), value: this.value_net.forward(critic) },
    });
  }
}

/**
 * Streams the checkpoint that the slider names into the policy, now and whenever it moves.
 * Resolves once the policy has trained weights.
 */
function followSlider(section: HTMLElement, session: Session, policy: ActorCritic): Promise<void> {
  const slider = find<HTMLInputElement>(section, '#training');
  const progress = find<HTMLProgressElement>(section, 'progress');
  const status = find(section, '.loaded');
  const fileOf = (index: number) => `cartpole-${checkpoints[index].name}.zip`;
  let download: AbortController | undefined;
  let running: number | undefined;

  const point = (index: number) => {
    slider.valueAsNumber = index;
    slider.ariaValueText = checkpoints[index].name;
  };
  const showRunning = () => {
    progress.value = running === undefined ? 0 : 1;
    if (running === undefined)
      return setText(status, 'Nothing is running. Choose a checkpoint to try again.');
    point(running);
    setText(status, `${fileOf(running)}, after ${formatCount(checkpoints[running].steps)} steps`);
  };
  const restore = async (index: number) => {
    download?.abort();
    const { signal } = (download = new AbortController());
    point(index);
    progress.value = 0;
    setText(status, `Streaming ${fileOf(index)}…`);
    let problem: unknown;
    try {
      await session.restore(policy, `policies/${fileOf(index)}`, {
        signal,
        defer: false,
        onProgress: ({ loaded, total }) =>
          total ? (progress.value = loaded / total) : progress.removeAttribute('value'),
      });
      running = index;
    } catch (error) {
      problem = error;
    }
    if (signal.aborted) return;
    showError(section, problem);
    showRunning();
  };

  return new Promise((resolve) => {
    const choose = (index: number) => void restore(index).then(() => running === undefined || resolve());
    slider.addEventListener('input', () => choose(slider.valueAsNumber));
    section.querySelectorAll('.ticks button').forEach((label, index) => {
      label.addEventListener('click', () => choose(index));
    });
    choose(slider.valueAsNumber);
  });
}

export async function startBalance(section: HTMLElement, session: Session): Promise<void> {
  const policy = new ActorCritic(session);
  const act = policy.makeCallable();
  const scene = new CartScene(section);
  const sees = new History(find(section, '.sees'), {
    range: [-2.5, 2.5],
    lines: [
      { label: 'position', colour: 'ink' },
      { label: 'speed', colour: 'cool', width: 1 },
      { label: 'angle', colour: 'warm' },
      { label: 'spin', colour: 'third', width: 1 },
    ],
  });
  const wants = bars(
    find(section, '.wants'),
    ['← push', 'coast', 'push →'],
    0,
    (p) => `${Math.round(100 * p)}%`,
  );
  const expects = new History(find(section, '.expects'), {
    range: [-1, 11],
    lines: [{ label: 'value', colour: 'cool' }],
  });
  scene.draw();
  await followSlider(section, session, policy);

  const decide = () => act({ obs: scene.state });
  let decision = decide();
  simulate(section, {
    timed: decide,
    step() {
      decision = decide();
      sees.add(...scene.state);
      expects.add(decision.value.data[0]);
      scene.step(Number(decision.action.data[0]) - 1);
    },
    draw() {
      scene.draw();
      sees.draw();
      wants(decision.chances.data);
      expects.draw();
    },
  });
}
