import type { Session, Tensor } from 'reflexarc';

import { find } from '../ui/dom';
import type { Point } from '../ui/geometry';
import { simulate } from '../ui/loop';
import { isPaused } from '../ui/pause';
import { addReadout } from '../ui/readouts';
import { onShove } from '../ui/shove';
import { Stage } from '../ui/stage';
import { formatCount } from '../ui/units';
import { Field } from '../worlds/field';

const GUST = { spin: 2.3, steps: 70, everySteps: 260 };

export async function startCrowd(section: HTMLElement, session: Session): Promise<void> {
  const policy = await session.load<{ obs: Float32Array }, { action: Tensor<'int32'> }>(
    'policies/cartpole-late.zip',
  );
  const act = session.makeCallable(policy);

  const field = new Field();
  const stage = new Stage(find(section, '.stage'));
  const size = find<HTMLInputElement>(section, '.size');
  const arrange = () => field.arrange(size.valueAsNumber, stage.width / stage.height);
  const decide = () => act({ obs: field.states.subarray(0, 4 * field.count) });

  let pointer: Point | undefined;
  stage.canvas.addEventListener('pointerleave', () => (pointer = undefined));
  stage.canvas.addEventListener('pointermove', (event) => {
    if (isPaused()) return void (pointer = undefined);
    const now = stage.pointOf(event);
    const [moved, reach] = [(now.x - (pointer ?? now).x) / field.columns, field.columns / 12];
    field.blow(({ x, y }) => 14 * moved * Math.exp(-((Math.hypot(x - now.x, y - now.y) / reach) ** 2)));
    pointer = now;
  });

  // A gust is a slanted front that crosses the field.
  let gust = { direction: 1, age: 0 };
  onShove(section, (direction) => (gust = { direction, age: 0 }));
  const gustAt = ({ x, y }: Point) => {
    const across = gust.direction > 0 ? x / field.columns : 1 - x / field.columns;
    const arrival = Math.floor(GUST.steps * (across + (0.2 * y) / field.rows));
    return arrival === gust.age ? gust.direction * GUST.spin * (0.85 + 0.3 * Math.random()) : 0;
  };

  const showStanding = addReadout(section, 'standing', { after: ' standing' });
  simulate(section, {
    stepsPerFrame: 1,
    timed: decide,
    step() {
      arrange();
      field.blow(gustAt);
      if (++gust.age === GUST.everySteps) gust = { direction: -gust.direction, age: 0 };
      field.step(decide().action.data);
    },
    draw() {
      arrange();
      field.draw(stage);
      showStanding(`${formatCount(field.standing)} of ${formatCount(field.count)}`);
    },
  });
}
