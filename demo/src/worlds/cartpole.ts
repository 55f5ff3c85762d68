import { STEP_SECONDS } from '../ui/loop';
import { clamp, type Point, type Stage } from '../ui/stage';
import { colour } from '../ui/theme';

// A state is four numbers: position, speed, angle, spin. demo/training/worlds.py has the same equations.

export const TRACK = 2.4;
export const POLE = 1.25;
const FORCE = 15;

/** Moves the state at `at` one step on. `push` is the policy's, from -1 to 1; `twist` acts on the pole. */
export function advance(states: Float32Array, at: number, push: number, twist = 0): void {
  const [angle, spin] = [states[at + 2], states[at + 3]];
  const [sin, cos] = [Math.sin(angle), Math.cos(angle)];
  const drive = (FORCE * push + 0.05 * spin ** 2 * sin) / 1.1;
  const turn = (9.8 * sin - cos * drive + twist) / (0.5 * (4 / 3 - (0.1 * cos ** 2) / 1.1));
  states[at + 1] += STEP_SECONDS * (drive - (0.05 * turn * cos) / 1.1);
  states[at + 3] += STEP_SECONDS * turn;
  states[at] += STEP_SECONDS * states[at + 1];
  states[at + 2] += STEP_SECONDS * states[at + 3];
}

export function hasFallen(states: Float32Array, at: number): boolean {
  return Math.abs(states[at]) > TRACK || Math.abs(states[at + 2]) > 1.1;
}

export function restart(states: Float32Array, at: number): void {
  const side = Math.random() < 0.5 ? -1 : 1;
  states.set([Math.random() - 0.5, 0, side * (0.08 + 0.1 * Math.random()), 0], at);
}

/** With no motor: the cart rolls to a stop and the pole comes down on it. */
export function collapse(state: Float32Array): void {
  advance(state, 0, 0);
  state[1] *= Math.abs(state[0]) > TRACK ? -0.3 : 0.92;
  if (Math.abs(state[2]) > 1.62) state[3] *= -0.35;
  state[0] = clamp(state[0], TRACK);
  state[2] = clamp(state[2], 1.62);
}

export const tipOf = ([x, , angle]: Float32Array): Point => ({
  x: x + POLE * Math.sin(angle),
  y: POLE * Math.cos(angle),
});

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
