import { type Profile, type Session, type TensorLike } from 'reflexarc';

import { element, formatCount, showError } from '../ui/dom';
import { formatMicroseconds, microsecondsPerCall } from '../ui/loop';
import { Field } from './fields';
import { asTensor, formatShape, formatValues, type Shown } from './format';
import { type Model, portsOf } from './model';
import { note, part, table } from './parts';

type Inputs = Record<string, TensorLike>;

/** Repeats a call for this long. A page's clock is coarse, so one call would give no time to most steps. */
function repeatFor(milliseconds: number, call: () => unknown): void {
  const end = performance.now() + milliseconds;
  do call();
  while (performance.now() < end);
}

/** Times callables of its own, so that the state of a recurrent model stays as it is. */
function measure(session: Session, model: Model, inputs: Inputs): HTMLElement[] {
  const [plain, profiled] = [session.makeCallable(model), session.makeCallable(model, { profile: true })];
  try {
    repeatFor(30, () => plain(inputs));
    const micros = microsecondsPerCall(() => plain(inputs), 20);
    repeatFor(80, () => profiled(inputs));
    const { steps, compileMs } = profiled.profile as Profile;
    const total = steps.reduce((sum, { ms }) => sum + ms, 0) || 1;
    const rows = steps.map(({ name, shape, ms }) => [
      name,
      formatShape(shape),
      `${((100 * ms) / total).toFixed(1)}%`,
    ]);
    return [
      note(
        `${formatMicroseconds(micros)} µs a call · steps: ${formatCount(steps.length)} · planned once, in ${compileMs.toFixed(1)} ms`,
      ),
      table(['step', 'shape', 'share of the time'], rows),
    ];
  } finally {
    plain.dispose();
    profiled.dispose();
  }
}

function resultTable(result: object): HTMLElement {
  const rows = Object.entries(result).map(([name, value]: [string, Shown]) => [
    name,
    formatShape(asTensor(value).shape),
    formatValues(value, 64),
  ]);
  return table(['name', 'shape', 'values'], rows);
}

/** A form of the model's inputs, and the result and profile of running them. It runs once at the start. */
export function runnerParts(session: Session, model: Model): HTMLElement[] {
  const act = session.makeCallable(model);
  const fields = portsOf(model, model.inputSpec).map((port) => new Field(port));
  const buttons = element('div', { className: 'row' });
  const form = part(
    'Run it',
    ...fields.map((field) => field.element),
    note('One value fills the whole shape.'),
    buttons,
    element('p', { className: 'error', role: 'alert', hidden: true }),
  );
  const [result, profile] = [element('div', { className: 'stack' }), element('div', { className: 'stack' })];

  const run = (prepare?: () => void) => {
    try {
      prepare?.();
      const inputs = Object.fromEntries(fields.map((field) => [field.port.name, field.read()]));
      result.replaceChildren(resultTable(act(inputs)));
      profile.replaceChildren(...measure(session, model, inputs));
      showError(form);
    } catch (error) {
      for (const stale of [result, profile]) stale.replaceChildren(note('These inputs did not run.'));
      showError(form, error);
    }
  };
  const addButton = (label: string, className: string, prepare?: () => void) =>
    buttons.append(element('button', { className, onclick: () => run(prepare) }, label));
  addButton('Run', 'primary');
  addButton('Random inputs', '', () => fields.forEach((field) => field.fill('random')));
  if (model.isRnn) addButton('Reset state', '', () => act.reset());
  run();
  return [form, element('div', { className: 'column' }, part('Result', result), part('Profile', profile))];
}
