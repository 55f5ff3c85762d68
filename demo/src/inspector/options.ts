// The choices about how to read the visitor's files. Each change reads them again.
import { element } from '../ui/dom';
import { type Choice, choose, entriesAmong, normalizersFor } from './choice';
import type { Port } from './model';
import { labelled, note, widePart } from './parts';

type Reopen = (choice: Choice) => void;

/** An option whose value is empty reads as `none`. */
function menu(
  label: string,
  values: string[],
  chosen: string,
  onChange: (value: string) => void,
  none = '',
): HTMLElement {
  const options = values.map((value) =>
    element('option', { value, selected: value === chosen }, value || none),
  );
  const select = element('select', { name: label, onchange: () => onChange(select.value) }, ...options);
  return labelled(label, select);
}

/** Menus for the file to start from, its VecNormalize statistics and its signature, where there is a choice. */
export function fileMenus(choice: Choice, reopen: Reopen): HTMLElement[] {
  const { files, entry, normalize = '', signature, signatures } = choice;
  const [entries, normalizers] = [entriesAmong(files), normalizersFor(entry, files)];
  const menus = [];
  if (entries.length > 1) menus.push(menu('File', entries, entry, (path) => reopen(choose(files, path))));
  if (normalizers.length) {
    const change = (path: string) => reopen({ ...choice, normalize: path || undefined });
    menus.push(menu('VecNormalize', ['', ...normalizers], normalize, change, 'none'));
  }
  if (signatures && signature) {
    const change = (name: string) => reopen({ ...choice, signature: name, state: undefined });
    menus.push(menu('Signature', signatures, signature, change));
  }
  return menus;
}

/** Fields for the values at which the model is to start and end. */
export function cutForm(choice: Choice, isOpen: boolean, reopen: Reopen): HTMLElement {
  const field = (name: 'inputs' | 'outputs') =>
    element('input', {
      name,
      value: choice[name]?.join(', ') ?? '',
      spellcheck: false,
      autocapitalize: 'off',
    });
  const namesIn = ({ value }: HTMLInputElement) => value.match(/[^,\s]([^,]*[^,\s])?/g) ?? undefined;
  const [inputs, outputs] = [field('inputs'), field('outputs')];
  const form = element(
    'form',
    { className: 'row' },
    labelled('Start at', inputs),
    labelled('End at', outputs),
    element('button', { name: 'cut' }, 'Read again'),
  );
  form.addEventListener('submit', (event) => {
    event.preventDefault();
    reopen({ ...choice, inputs: namesIn(inputs), outputs: namesIn(outputs), state: undefined });
  });
  return element(
    'details',
    { className: 'note', open: isOpen },
    element('summary', {}, 'Cut the graph'),
    note('Name inner values or layers, with commas between. What lies outside them need not be supported.'),
    form,
  );
}

function couldFeed(output: Port, input: Port): boolean {
  const [from, to] = [output.shape, input.shape];
  if (output.dtype !== input.dtype) return false;
  if (!from || !to) return true;
  return (
    from.length === to.length && from.every((size, axis) => size === null || (to[axis] ?? size) === size)
  );
}

/** A menu for each input that an output could feed at the next call. The ports are those of the file as it is. */
export function statePart(choice: Choice, inputs: Port[], outputs: Port[], reopen: Reopen): HTMLElement[] {
  const state = new Map(Object.entries(choice.state ?? {}));
  const menus = inputs.flatMap((input) => {
    const feeders = outputs.filter(
      (output) => couldFeed(output, input) || state.get(input.name) === output.name,
    );
    const change = (output: string) => {
      const others = [...state].filter(([name, feeder]) => name !== input.name && feeder !== output);
      reopen({ ...choice, state: Object.fromEntries(output ? [...others, [input.name, output]] : others) });
    };
    const names = ['', ...feeders.map(({ name }) => name)];
    return feeders.length ? [menu(input.name, names, state.get(input.name) ?? '', change, 'the form')] : [];
  });
  if (inputs.length < 2 || !menus.length) return [];
  const about =
    'A recurrent model feeds some inputs from the outputs of the call before. Choose where each comes from:';
  return [widePart('Recurrent state', note(about), element('div', { className: 'row' }, ...menus))];
}
