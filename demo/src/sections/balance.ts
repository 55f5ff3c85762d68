import type { nn, Session, Tensor } from 'reflexarc';

import { bars } from '../ui/bars';
import { History } from '../ui/charts';
import { followSlider } from '../ui/checkpoint-slider';
import { find } from '../ui/dom';
import { simulate } from '../ui/loop';
import { CartScene } from '../worlds/cart-scene';

type Decision = {
  action: Tensor<'int32'>;
  value: Tensor<'float32'>;
  distribution: { logits: Tensor<'float32'> };
};
type Policy = nn.Network<{ obs: Float32Array }, Decision>;

function chancesOf(logits: Float32Array): Float32Array {
  const odds = logits.map((logit) => Math.exp(logit - Math.max(...logits)));
  const total = odds.reduce((sum, part) => sum + part);
  return odds.map((part) => part / total);
}

/** Loads the first checkpoint that arrives. Each later one streams into the same policy. */
async function loadPolicy(section: HTMLElement, session: Session): Promise<Policy> {
  let policy: Policy | undefined;
  await followSlider(section, async (url, options) => {
    if (policy) await session.restore(policy, url, options);
    else policy = await session.load(url, { ...options, outputs: ['action', 'value', 'distribution'] });
  });
  return policy!;
}

export async function startBalance(section: HTMLElement, session: Session): Promise<void> {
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
  const act = session.makeCallable(await loadPolicy(section, session));

  const decide = () => act({ obs: scene.state });
  let decision = decide();
  simulate(section, {
    timed: decide,
    step() {
      decision = decide();
      sees.add(...scene.state);
      expects.add(decision.value.data[0]);
      scene.step(decision.action.data[0] - 1);
    },
    draw() {
      scene.draw();
      sees.draw();
      wants(chancesOf(decision.distribution.logits.data));
      expects.draw();
    },
  });
}
