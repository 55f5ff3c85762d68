import type { Session, Tensor } from 'reflexarc';

import { History } from '../ui/charts';
import { find } from '../ui/dom';
import { clamp } from '../ui/geometry';
import { simulate } from '../ui/loop';
import { PendulumScene } from '../worlds/pendulum';

type Decision = Record<'torque' | 'mean' | 'std' | 'value', Tensor<'float32'>>;

export async function startSwing(section: HTMLElement, session: Session): Promise<void> {
  const policy = await session.load<{ obs: number[] }, Decision>('policies/pendulum.onnx');
  const act = session.makeCallable(policy);

  const scene = new PendulumScene(section);
  const sees = new History(find(section, '.sees'), {
    range: [-2.5, 2.5],
    lines: [
      { label: 'cos', colour: 'ink' },
      { label: 'sin', colour: 'warm' },
      { label: 'spin', colour: 'third', width: 1 },
    ],
  });
  const edge = { colour: 'cool', opacity: 0 } as const;
  const wants = new History(find(section, '.wants'), {
    range: [-1.1, 1.1],
    band: true,
    lines: [edge, edge, { label: 'torque ± σ', colour: 'cool' }],
  });
  const expects = new History(find(section, '.expects'), {
    range: [3, 11],
    lines: [{ label: 'value', colour: 'cool' }],
  });

  let obs = scene.observe();
  simulate(section, {
    timed: () => act({ obs }),
    step() {
      obs = scene.observe();
      const { torque, mean, std, value } = act({ obs });
      sees.add(...obs);
      wants.add(clamp(mean.data[0] + std.data[0], 1), clamp(mean.data[0] - std.data[0], 1), torque.data[0]);
      expects.add(value.data[0]);
      scene.step(torque.data[0]);
    },
    draw: () => [scene, sees, wants, expects].forEach((part) => part.draw()),
  });
}
