import { find, formatCount, setText, showError } from './dom';

export const STEP_SECONDS = 0.02;

let paused = false;

export const isPaused = (): boolean => paused;

function setPaused(value: boolean): void {
  paused = value;
  find(document, '#pause').textContent = paused ? 'Play' : 'Pause';
  document.body.classList.toggle('paused', paused);
  for (const button of document.querySelectorAll<HTMLButtonElement>('button.left, button.right')) {
    button.disabled = paused;
  }
}

export const play = (): void => setPaused(false);

/** The page starts paused for a visitor who has asked for less motion. */
export function startPauseButton(button: HTMLElement): void {
  const calm = matchMedia('(prefers-reduced-motion: reduce)');
  button.addEventListener('click', () => setPaused(!paused));
  calm.addEventListener('change', () => setPaused(paused || calm.matches));
  setPaused(calm.matches);
}

/** A page's clock is too coarse for one call, so this times as many as fill a few milliseconds. */
export function microsecondsPerCall(call: () => unknown, milliseconds = 2): number {
  const start = performance.now();
  for (let calls = 0, batch = 1; ; batch *= 2) {
    for (let i = 0; i < batch; i++) call();
    calls += batch;
    const elapsed = performance.now() - start;
    if (elapsed >= milliseconds) return (1000 * elapsed) / calls;
  }
}

export function formatMicroseconds(micros: number): string {
  return micros < 100 ? micros.toFixed(micros < 10 ? 2 : 1) : formatCount(Math.round(micros));
}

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
  const micros = find(section, '.micros');
  let timings: number[] = [];
  let [visible, last, owed, nextTiming] = [false, 0, 0, 0];
  new IntersectionObserver((entries) => (visible = entries.at(-1)!.isIntersecting)).observe(
    find(section, '.card'),
  );

  const advance = (now: number) => {
    owed = Math.min(owed + (now - last) / 1000, (stepsPerFrame + 0.99) * STEP_SECONDS);
    for (; owed >= STEP_SECONDS; owed -= STEP_SECONDS) step();
  };
  const time = (now: number) => {
    nextTiming = now + 400;
    timings = [...timings.slice(-4), microsecondsPerCall(timed)];
    setText(micros, formatMicroseconds([...timings].sort((a, b) => a - b)[timings.length >> 1]));
  };
  const frame = (now: number) => {
    try {
      if (visible && !paused) advance(now);
      if (visible && now >= nextTiming && !(paused && timings.length)) time(now);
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

/** Calls `shove` with -1 or 1 for the section's two buttons and for the arrow keys on its stage, unless paused. */
export function onShove(section: HTMLElement, shove: (direction: number) => void): void {
  find(section, 'button.left').addEventListener('click', () => shove(-1));
  find(section, 'button.right').addEventListener('click', () => shove(1));
  find(section, '.stage').addEventListener('keydown', (event) => {
    if (event.key !== 'ArrowLeft' && event.key !== 'ArrowRight') return;
    event.preventDefault();
    if (!paused) shove(event.key === 'ArrowLeft' ? -1 : 1);
  });
}
