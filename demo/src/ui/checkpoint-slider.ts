import type { Progress } from 'reflexarc';

import checkpoints from '../checkpoints.json';
import { find, setText } from './dom';
import { showError } from './errors';
import { formatCount } from './units';

type Read = (
  url: string,
  options: { signal: AbortSignal; onProgress(progress: Progress): void },
) => Promise<unknown>;

const fileOf = (index: number) => `cartpole-${checkpoints[index].name}.zip`;

/**
 * Has `read` read the checkpoint that the slider names, now and whenever it moves. After a failure the slider
 * returns to the one that is running. Resolves once a read has succeeded.
 */
export function followSlider(section: HTMLElement, read: Read): Promise<void> {
  const slider = find<HTMLInputElement>(section, '#training');
  const progress = find<HTMLProgressElement>(section, 'progress');
  const status = find(section, '.loaded');
  let latest: AbortController | undefined;
  let running: number | undefined;

  const point = (index: number) => {
    slider.valueAsNumber = index;
    slider.ariaValueText = checkpoints[index].name;
  };
  const showRunning = () => {
    progress.value = running === undefined ? 0 : 1;
    if (running === undefined)
      return setText(status, 'Nothing is running. Choose a checkpoint to try again.');
    point(running);
    setText(status, `${fileOf(running)}, after ${formatCount(checkpoints[running].steps)} steps`);
  };
  const onProgress = ({ loaded, total }: Progress) =>
    total ? (progress.value = loaded / total) : progress.removeAttribute('value');
  const stream = async (index: number) => {
    latest?.abort();
    const { signal } = (latest = new AbortController());
    point(index);
    progress.value = 0;
    setText(status, `Streaming ${fileOf(index)}…`);
    let problem: unknown;
    try {
      await read(`policies/${fileOf(index)}`, { signal, onProgress });
      running = index;
    } catch (error) {
      problem = error;
    }
    if (signal.aborted) return;
    showError(section, problem);
    showRunning();
  };

  return new Promise((resolve) => {
    const choose = (index: number) => void stream(index).then(() => running === undefined || resolve());
    slider.addEventListener('input', () => choose(slider.valueAsNumber));
    section.querySelectorAll('.ticks button').forEach((label, index) => {
      label.addEventListener('click', () => choose(index));
    });
    choose(slider.valueAsNumber);
  });
}
