import { find } from './dom';
import { showError } from './errors';
import { isPaused } from './pause';
import { addReadout } from './readouts';
import { CallMeter } from './timing';
import { formatMicroseconds } from './units';

export const STEP_SECONDS = 0.02;

export interface Simulation {
  step(): void;
  draw(): void;
  /** One call of the policy that leaves the simulation as it is. */
  timed(): unknown;
  /** How many steps a slow frame may catch up. */
  stepsPerFrame?: number;
}

/** Runs a simulation at a fixed rate while its section is on screen, and shows the median time of a call. */
export function simulate(section: HTMLElement, { step, draw, timed, stepsPerFrame = 5 }: Simulation): void {
  const showMicros = addReadout(section, 'micros', { after: ' µs a call' });
  const meter = new CallMeter(timed, (micros) => showMicros(formatMicroseconds(micros)));
  let [visible, last, owed] = [false, 0, 0];
  new IntersectionObserver((entries) => (visible = entries.at(-1)!.isIntersecting)).observe(
    find(section, '.card'),
  );

  const advance = (now: number) => {
    owed = Math.min(owed + (now - last) / 1000, (stepsPerFrame + 0.99) * STEP_SECONDS);
    for (; owed >= STEP_SECONDS; owed -= STEP_SECONDS) step();
  };
  const frame = (now: number) => {
    try {
      if (visible && !isPaused()) advance(now);
      if (visible && !(isPaused() && meter.isWarm)) meter.tick(now);
      if (visible) draw();
      last = now;
      requestAnimationFrame(frame);
    } catch (error) {
      showError(section, error);
    }
  };
  draw();
  requestAnimationFrame(frame);
}
