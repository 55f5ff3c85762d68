import type { Session, Tensor } from 'reflexarc';

import { History, HISTORY_STEPS } from '../ui/charts';
import { find } from '../ui/dom';
import { simulate } from '../ui/loop';
import { colour } from '../ui/theme';
import { CartScene } from '../worlds/cart-scene';

type Decision = Record<'push' | 'speeds', Tensor<'float32'>>;

/** Scrolls the canvas left and paints one column, a pixel for each number. */
function paintColumn(context: CanvasRenderingContext2D, values: Float32Array): void {
  context.globalCompositeOperation = 'copy';
  context.drawImage(context.canvas, -1, 0);
  context.globalCompositeOperation = 'source-over';
  values.forEach((value, row) => {
    context.fillStyle = colour(value < 0 ? 'warm' : 'cool', Math.sqrt(Math.abs(value)));
    context.fillRect(HISTORY_STEPS - 1, row, 1, 1);
  });
}

export async function startMemory(section: HTMLElement, session: Session): Promise<void> {
  const policy = await session.load<{ obs: number[] }, Decision>('policies/cartpole-memory.onnx', {
    state: { memory: 'next_memory' },
  });
  // Each callable has a state of its own, so timing the second does not disturb the first.
  const [act, spare] = [session.makeCallable(policy), session.makeCallable(policy)];
  const memory = () => (act.state as { memory: Tensor<'float32'> }).memory.data;

  const scene = new CartScene(section, () => act.reset());
  const observe = () => ({ obs: [scene.state[0], scene.state[2]] });
  act(observe());

  const canvas = find<HTMLCanvasElement>(section, '.state');
  const context = Object.assign(canvas, { width: HISTORY_STEPS, height: memory().length }).getContext('2d')!;
  const guess = new History(find(section, '.guess'), {
    range: [-2.5, 2.5],
    lines: [
      { label: 'true', colour: 'soft', width: 3, opacity: 0.45 },
      { label: 'its estimate', colour: 'third' },
    ],
  });

  const amnesia = find<HTMLInputElement>(section, '.amnesia');
  find(section, '.wipe').addEventListener('click', () => {
    act.reset();
    // Several columns, or the gap would be too thin to see.
    for (let i = 0; i < 4; i++) paintColumn(context, memory());
  });

  simulate(section, {
    timed: () => spare(observe()),
    step() {
      const { push, speeds } = act(observe());
      if (amnesia.checked) act.reset();
      paintColumn(context, memory());
      guess.add(scene.state[3], speeds.data[1]);
      scene.step(push.data[0]);
    },
    draw() {
      scene.draw();
      guess.draw();
    },
  });
}
