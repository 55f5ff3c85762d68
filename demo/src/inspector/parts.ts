import { element, formatCount } from '../ui/dom';
import { asTensor, formatShape, formatValues, type Shown } from './format';
import { type Model, portsOf } from './model';

const MOST_ROWS = 500;
const MOST_CHARACTERS = 2000;

export const note = (text: string): HTMLElement => element('p', { className: 'note' }, text);

export function part(title: string, ...children: Node[]): HTMLElement {
  return element('div', { className: 'part' }, element('h4', {}, title), ...children);
}

export function table(headings: string[], rows: string[][]): HTMLElement {
  const row = (tag: 'th' | 'td', cells: string[]) =>
    element(
      'tr',
      {},
      ...cells.map((cell) =>
        element(tag, {}, cell.length > MOST_CHARACTERS ? `${cell.slice(0, MOST_CHARACTERS)}…` : cell),
      ),
    );
  const body = element('tbody', {}, ...rows.slice(0, MOST_ROWS).map((cells) => row('td', cells)));
  const rest = rows.length > MOST_ROWS ? [note(`and ${formatCount(rows.length - MOST_ROWS)} more`)] : [];
  return element(
    'div',
    { className: 'scroll', tabIndex: 0 },
    element('table', {}, element('thead', {}, row('th', headings)), body),
    ...rest,
  );
}

export function specsPart(model: Model): HTMLElement {
  const roles = { input: model.inputSpec, state: model.stateSpec, output: model.outputSpec };
  const rows = Object.entries(roles).flatMap(([role, specs]) =>
    portsOf(model, specs).map(({ name, dtype, shape }) => [role, name, dtype, formatShape(shape)]),
  );
  return part('Inputs and outputs', table(['role', 'name', 'dtype', 'shape'], rows));
}

export function metadataPart(metadata: object): HTMLElement {
  const rows = Object.entries(metadata).map(([key, value]) => [key, String(value)]);
  return part('Metadata', rows.length ? table(['key', 'value'], rows) : note('The file has none.'));
}

export function tensorsPart(tensors: Map<string, Shown>): HTMLElement {
  let count = 0;
  const rows = [...tensors].map(([name, value]) => {
    const { dtype, shape, data } = asTensor(value);
    count += data.length;
    return [name, dtype, formatShape(shape), formatValues(value, 4)];
  });
  const summary = note(
    `${formatCount(count)} values in ${formatCount(rows.length)} ${rows.length === 1 ? 'tensor' : 'tensors'}`,
  );
  const made = part('Tensors', summary, table(['name', 'dtype', 'shape', 'values'], rows));
  made.classList.add('full');
  return made;
}

export function codePart(code: string): HTMLElement {
  const listing = element('pre', { tabIndex: 0 }, element('code', {}, code));
  const copy = element('button', { className: 'quiet copy', ariaLive: 'polite' }, 'Copy');
  copy.addEventListener('click', async () => {
    try {
      await navigator.clipboard.writeText(code);
      copy.textContent = 'Copied';
    } catch {
      // A page on plain HTTP has no clipboard.
      getSelection()?.selectAllChildren(listing);
      copy.textContent = 'Selected';
    }
  });
  const made = part('Code', copy, listing);
  made.classList.add('full');
  return made;
}
