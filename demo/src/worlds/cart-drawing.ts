import type { Stage } from '../ui/stage';
import { colour } from '../ui/theme';
import { tipOf, TRACK } from './cartpole';

export function drawTrack(stage: Stage): void {
  const [end, y] = [TRACK + 0.36, -0.33];
  for (let mark = -6; mark <= 6; mark++) {
    stage.line(
      colour('soft', 0.35),
      0.012,
      { x: mark * 0.4, y },
      { x: mark * 0.4, y: y - (mark ? 0.06 : 0.12) },
    );
  }
  const corners = [-end, -end, end, end].map((x, i) => ({ x, y: i % 3 ? y : y + 0.22 }));
  stage.line(colour('soft', 0.6), 0.025, ...corners);
}

export function drawCart(stage: Stage, state: Float32Array, push: number, fallen = false): void {
  const [x] = state;
  const [axle, tip] = [{ x, y: 0 }, tipOf(state)];
  const { context } = stage;
  context.beginPath();
  context.roundRect(x - 0.34, -0.22, 0.68, 0.24, 0.07);
  context.fillStyle = colour('ink');
  context.fill();
  for (const side of [-0.2, 0.2]) {
    const hub = { x: x + side, y: -0.23 };
    stage.disc(colour('well'), hub, 0.11);
    stage.disc(colour('ink'), hub, 0.088);
    stage.disc(
      colour('well'),
      { x: hub.x + 0.04 * Math.sin(x / 0.088), y: hub.y + 0.04 * Math.cos(x / 0.088) },
      0.02,
    );
  }
  const poleColour = colour(fallen ? 'soft' : 'warm');
  stage.line(poleColour, 0.07, axle, tip);
  stage.disc(poleColour, tip, 0.085);
  stage.disc(colour('ink'), axle, 0.075);
  stage.disc(colour('well'), axle, 0.03);
  const from = x + 0.42 * Math.sign(push);
  stage.arrow(colour('cool'), { x: from, y: -0.1 }, { x: from + 0.6 * push, y: -0.1 });
}

/** Faint poles, one for each state in `states`. */
export function drawGhosts(stage: Stage, states: Float32Array): void {
  for (let at = 0; at < states.length; at += 4) {
    const tip = tipOf(states.subarray(at));
    stage.line(colour('third', 0.2), 0.02, { x: states[at], y: 0 }, tip);
    stage.disc(colour('third', 0.3), tip, 0.035);
  }
}
