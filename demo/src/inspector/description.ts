// The parts of a report that say what a file holds.
import { element } from '../ui/dom';
import { formatCount } from '../ui/units';
import { asTensor, formatShape, type Shown } from './format';
import { type Model, portsOf } from './model';
import { note, part, widePart } from './parts';
import { growingCell, table, valuesCell } from './table';

const FIRST_CHARACTERS = 400;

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
