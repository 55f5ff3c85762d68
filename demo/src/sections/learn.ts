import type { Session } from 'reflexarc';

import { Learner, ROUND_STEPS, TRIAL_STEPS } from '../learning/ppo';
import { chart } from '../ui/charts';
import { find, setText } from '../ui/dom';
import { offerDownload } from '../ui/downloads';
import { showError } from '../ui/errors';
import { simulate, STEP_SECONDS } from '../ui/loop';
import { play } from '../ui/pause';
import { formatCount } from '../ui/units';
import { CartScene } from '../worlds/cart-scene';

const ROUNDS = 50;
/** Flat out it would be over before it could be watched. */
const STEPS_BETWEEN_ROUNDS = 8;

export function startLearn(section: HTMLElement, session: Session): void {
  const scene = new CartScene(section);
  const button = find(section, '.start');
  const steps = Array.from({ length: ROUNDS + 1 }, (_, round) => round * ROUND_STEPS);
  const curve = chart(find(section, '.curve'), {
    range: [0, 1.05 * TRIAL_STEPS * STEP_SECONDS],
    xTick: (count) => (count ? `${count / 1000}k` : '0'),
    lines: [{ label: 'mean of 16 trials', colour: 'cool', width: 2.5 }],
  });

  let learner = new Learner(session);
  let scores: number[] = [];
  let [isLearning, waited, busyMs] = [false, 0, 0];

  function record(): void {
    scores.push(learner.examine() * STEP_SECONDS);
    curve.setData([steps, steps.map((_, round) => scores[round] ?? null)]);
    setText(find(section, '.score'), scores.at(-1)!.toFixed(1));
    setText(find(section, '.steps'), formatCount(steps[scores.length - 1]));
    setText(find(section, '.busy'), (busyMs / 1000).toFixed(2));
  }

  function learn(): void {
    const start = performance.now();
    learner.round();
    busyMs += performance.now() - start;
    record();
    isLearning = scores.length <= ROUNDS;
  }

  button.addEventListener('click', () => {
    if (scores.length > 1) {
      learner = new Learner(session);
      [scores, busyMs] = [[], 0];
      record();
    }
    [isLearning, waited] = [true, 0];
    find<HTMLFieldSetElement>(section, '.take').disabled = false;
    setText(button, 'Start afresh');
    play();
  });
  const offer = (selector: string, name: string, make: () => Promise<BlobPart>) =>
    find(section, selector).addEventListener('click', () => {
      make().then(
        (content) => offerDownload(name, content),
        (error) => showError(section, error),
      );
    });
  offer('.compile', 'cartpole.wasm', () => session.compile(learner.agent.act));
  offer(
    '.save',
    'cartpole.safetensors',
    async () => Object.values(await session.save(learner.agent.actor))[0],
  );

  const decide = () => learner.agent.act({ obs: scene.state });
  record();
  simulate(section, {
    timed: decide,
    step() {
      if (isLearning && waited++ % STEPS_BETWEEN_ROUNDS === 0) learn();
      scene.step(decide().action.data[0] - 1);
    },
    draw() {
      const part = ((waited - 1) % STEPS_BETWEEN_ROUNDS) / STEPS_BETWEEN_ROUNDS;
      scene.draw(isLearning && waited ? learner.replay(part) : undefined);
    },
  });
}
