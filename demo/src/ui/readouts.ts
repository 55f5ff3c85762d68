import { element, find, setText } from './dom';

export type Readout = (figure: string) => void;

/** Adds a figure that changes, between two words, to the readouts of a section. */
export function addReadout(section: HTMLElement, name: string, { before = '', after = '' }): Readout {
  const output = element('output', { className: name, ariaLive: 'off' }, '…');
  find(section, '.readouts').append(element('p', {}, before, output, after));
  return (figure) => setText(output, figure);
}

/** Says over the scene what a section is waiting for. */
export function showWait(section: HTMLElement, text: string): void {
  find(section, '.scene').dataset.wait = text;
}
