import { find } from './dom';
import { isPaused } from './pause';

type Shove = (direction: -1 | 1) => void;

/** The section's two buttons, which a pause disables. */
export function onShoveButtons(section: HTMLElement, shove: Shove): void {
  find(section, 'button.left').addEventListener('click', () => shove(-1));
  find(section, 'button.right').addEventListener('click', () => shove(1));
}

/** Those buttons, and the arrow keys on the section's stage. */
export function onShove(section: HTMLElement, shove: Shove): void {
  onShoveButtons(section, shove);
  find(section, '.stage').addEventListener('keydown', (event) => {
    if ((event.key !== 'ArrowLeft' && event.key !== 'ArrowRight') || event.altKey || event.metaKey) return;
    event.preventDefault();
    if (!isPaused()) shove(event.key === 'ArrowLeft' ? -1 : 1);
  });
}
