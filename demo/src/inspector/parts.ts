import { element } from '../ui/dom';

export const note = (text: string): HTMLElement => element('p', { className: 'note' }, text);

export function part(title: string, ...children: Node[]): HTMLElement {
  return element('div', { className: 'part' }, element('h4', {}, title), ...children);
}

export function widePart(title: string, ...children: Node[]): HTMLElement {
  const made = part(title, ...children);
  made.classList.add('full');
  return made;
}

export const labelled = (label: string, control: HTMLElement): HTMLElement =>
  element('label', { className: 'menu' }, element('span', {}, label), control);
