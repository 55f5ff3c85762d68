import { clamp, type Point } from '../ui/geometry';
import { STEP_SECONDS } from '../ui/loop';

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
