// Tables and cells that show their first items, and the rest on request.
import { element, setText } from '../ui/dom';
import { formatCount } from '../ui/units';
import { asTensor, formatValues, type Shown } from './format';

const FIRST_ROWS = 200;

type Cell = string | Node;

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

export function growingCell(total: number, first: number, textOf: (count: number) => string): Cell {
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

/** A `prose` table wraps its last column, and on a narrow screen stacks its cells. Any other scrolls sideways. */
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
