import { element, formatCount, setText } from '../ui/dom';
import { asTensor, formatShape, formatValues, type Shown } from './format';
import { type Model, portsOf } from './model';

const FIRST_ROWS = 200;
const FIRST_CHARACTERS = 400;

type Cell = string | Node;

export const note = (text: string): HTMLElement => element('p', { className: 'note' }, text);

export function part(title: string, ...children: Node[]): HTMLElement {
  return element('div', { className: 'part' }, element('h4', {}, title), ...children);
}

export function widePart(title: string, ...children: Node[]): HTMLElement {
  const made = part(title, ...children);
  made.classList.add('full');
  return made;
}

/** Has `show` show the first of `total` things, and several times as many at each press of the button given. */
function moreButton(total: number, first: number, show: (count: number) => void): HTMLElement {
  const button = element('button', { className: 'link more' });
  const grow = (count: number) => {
    const next = Math.min(total, Math.max(64, 16 * count));
    show(count);
    button.hidden = count === total;
    button.textContent =
      next === total
        ? `Show all ${formatCount(total)}`
        : `Show ${formatCount(next)} of ${formatCount(total)}`;
    button.onclick = () => grow(next);
  };
  grow(Math.min(first, total));
  return button;
}

function growingCell(total: number, first: number, textOf: (count: number) => string): Cell {
  if (total <= first) return textOf(total);
  const text = element('span');
  return element(
    'span',
    {},
    text,
    moreButton(total, first, (count) => setText(text, textOf(count))),
  );
}

export const valuesCell = (value: Shown, first: number): Cell =>
  growingCell(asTensor(value).data.length, first, (count) => formatValues(value, count));

/** Only the last column wraps, if it is `prose`; a narrow screen scrolls the rest sideways. */
export function table(headings: string[], rows: Cell[][], className: 'prose' | '' = ''): HTMLElement {
  const row = (tag: 'th' | 'td', cells: Cell[]) =>
    element('tr', {}, ...cells.map((cell) => element(tag, {}, cell)));
  const body = element('tbody');
  const more = moreButton(rows.length, FIRST_ROWS, (count) => {
    for (const cells of rows.slice(body.childElementCount, count)) body.append(row('td', cells));
  });
  return element(
    'div',
    { className: 'scroll', tabIndex: 0 },
    element('table', { className }, element('thead', {}, row('th', headings)), body),
    ...(more.hidden ? [] : [more]),
  );
}

export function specsPart(model: Model): HTMLElement {
  const roles = { input: model.inputSpec, state: model.stateSpec, output: model.outputSpec };
  const rows = Object.entries(roles).flatMap(([role, specs]) =>
    portsOf(model, specs).map(({ name, dtype, shape }) => [role, name, dtype, formatShape(shape)]),
  );
  return part('Inputs and outputs', table(['role', 'name', 'dtype', 'shape'], rows));
}

export const summaryPart = (model: Model): HTMLElement =>
  widePart('Summary', element('pre', { tabIndex: 0 }, element('code', {}, model.summary())));

export function metadataPart(metadata: object): HTMLElement {
  const rows = Object.entries(metadata).map(([key, value]) => {
    const text = typeof value === 'object' ? JSON.stringify(value) : String(value);
    return [key, growingCell(text.length, FIRST_CHARACTERS, (count) => text.slice(0, count))];
  });
  return part('Metadata', rows.length ? table(['key', 'value'], rows, 'prose') : note('The file has none.'));
}

export function tensorsPart(tensors: Map<string, Shown>): HTMLElement {
  let count = 0;
  const rows = [...tensors].map(([name, value]) => {
    const { dtype, shape, data } = asTensor(value);
    count += data.length;
    return [name, dtype, formatShape(shape), valuesCell(value, 4)];
  });
  const summary = `${formatCount(count)} values in ${formatCount(rows.length)} ${rows.length === 1 ? 'tensor' : 'tensors'}`;
  return widePart('Tensors', note(summary), table(['name', 'dtype', 'shape', 'values'], rows, 'prose'));
}

/** A listing with a button that copies whatever it then holds. */
export class CodePart {
  readonly element: HTMLElement;
  private readonly code = element('code');
  private readonly copy = element('button', { className: 'quiet copy', ariaLive: 'polite' }, 'Copy');

  constructor(text = '') {
    this.element = widePart('Code', this.copy, element('pre', { tabIndex: 0 }, this.code));
    this.show(text);
    this.copy.addEventListener('click', async () => {
      try {
        await navigator.clipboard.writeText(this.code.textContent);
        setText(this.copy, 'Copied');
      } catch {
        // A page on plain HTTP has no clipboard.
        getSelection()?.selectAllChildren(this.code);
        setText(this.copy, 'Selected');
      }
    });
  }

  show(text: string): void {
    setText(this.code, text);
    setText(this.copy, 'Copy');
  }
}
