import { find } from './dom';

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
