import { nest, type Session, type StatefulCallable } from 'reflexarc';

import { element, setText } from '../ui/dom';
import { errorBox, showError } from '../ui/errors';
import { formatCount } from '../ui/units';
import type { Choice } from './choice';
import { CodePart } from './code-part';
import { dataOf, type Entry } from './entry';
import { Field } from './field';
import { asTensor, formatShape, type Shown } from './format';
import { type Inputs, type Model, packInputs, portsOf } from './model';
import { note, part } from './parts';
import { measure } from './profile';
import { modelSnippet } from './snippets';
import { table, valuesCell } from './table';

type Results = Record<string, Shown>;

const MOST_STEPS = 1000;

function resultTable(result: Results): HTMLElement {
  const names = nest.paths(result);
  const values = nest.flatten(result) as Shown[];
  const rows = values.map((value, i) => [
    names[i],
    formatShape(asTensor(value).shape),
    valuesCell(value, 64),
  ]);
  return table(['name', 'shape', 'values'], rows, 'prose');
}

/** A form of a model's inputs, with the result, the profile and the code of running them. */
export class Runner {
  readonly parts: HTMLElement[];
  private readonly fields: Field[];
  private readonly act: StatefulCallable<[Inputs], Results>;
  private readonly form: HTMLElement;
  private readonly result = element('div', { className: 'stack' });
  private readonly profile = element('div', { className: 'stack' });
  private readonly code = new CodePart();
  private readonly stride = element('input', {
    type: 'number',
    value: '1',
    min: '1',
    max: String(MOST_STEPS),
  });
  private readonly counter = element('output', { className: 'steps' }, '0');
  private steps = 0;

  /** `earlier` ran the same file with other options, and hands over what was typed. */
  constructor(
    private readonly session: Session,
    private readonly model: Model,
    private readonly choice: Choice,
    earlier?: Runner,
  ) {
    this.act = session.makeCallable(model) as Runner['act'];
    this.fields = portsOf(model, model.inputSpec).map((port) => new Field(port));
    for (const field of this.fields) {
      const twin = earlier?.fields.find(({ port }) => port.name === field.port.name);
      if (twin) field.copyFrom(twin);
    }
    this.form = part(
      'Run it',
      ...this.fields.map((field) => field.element),
      note('One value fills the whole shape. You can paste what Python prints.'),
      ...this.controls(),
      errorBox(),
    );
    this.form.addEventListener('input', () => this.readEntries());
    const results = element(
      'div',
      { className: 'column' },
      part('Result', this.result),
      part('Profile', this.profile),
    );
    this.parts = [this.form, results, this.code.element];

    // A recurrent model waits, so that the visitor's first step is its first.
    if (!this.readEntries()) this.clear('Fill in the inputs, and run it.');
    else if (model.isRnn) this.reset();
    else this.run();
  }

  private controls(): HTMLElement[] {
    const button = (label: string, onclick: () => void, className = '') =>
      element('button', { className, onclick }, label);
    const row = element(
      'div',
      { className: 'row' },
      button('Run', () => this.run(), 'primary'),
      button('Random inputs', () => this.randomise()),
    );
    if (!this.model.isRnn) return [row];
    row.append(button('Reset state', () => this.reset()));
    const stride = element('label', {}, 'Steps a run ', this.stride);
    return [
      row,
      element(
        'p',
        { className: 'note row' },
        stride,
        element('span', {}, 'Steps since the reset: ', this.counter),
      ),
    ];
  }

  /** Undefined while a field is not fit to run. The code follows what is read. */
  private readEntries(): Entry[] | undefined {
    const entries = this.fields.map((field) => field.read());
    const isComplete = entries.every((entry) => entry !== undefined);
    const ports = this.fields.map(({ port }) => port);
    this.code.show(
      isComplete ? modelSnippet(this.choice, this.model, ports, entries) : '// Fill in the inputs first.',
    );
    return isComplete ? entries : undefined;
  }

  /** The argument that the form describes. */
  readInputs(): Inputs | undefined {
    const tensors = this.readEntries()?.map((entry, i) => ({
      shape: entry.shape,
      data: dataOf(this.fields[i].port.dtype, entry),
    }));
    return tensors && packInputs(this.model, tensors);
  }

  private clear(reason: string): void {
    this.result.replaceChildren(note(reason));
    this.profile.replaceChildren(note('A run is timed here.'));
  }

  private count(steps: number): void {
    this.steps = steps;
    setText(this.counter, formatCount(steps));
  }

  private reset(): void {
    this.act.reset();
    this.count(0);
    this.clear('The state is fresh. Each run carries it on; reset it to change the batch size.');
    showError(this.form);
  }

  private randomise(): void {
    for (const field of this.fields) field.randomise();
    if (this.model.isRnn) this.readEntries();
    else this.run();
  }

  private run(): void {
    showError(this.form);
    const inputs = this.readInputs();
    if (!inputs || !this.stride.reportValidity()) return this.clear('These inputs did not run.');
    try {
      let result: Results = {};
      for (let left = this.stride.valueAsNumber || 1; left > 0; left--) {
        result = this.act(inputs);
        this.count(this.steps + 1);
      }
      this.result.replaceChildren(resultTable(result));
      this.profile.replaceChildren(...measure(this.session, this.model, inputs));
    } catch (error) {
      this.clear('These inputs did not run.');
      showError(this.form, error);
    }
  }
}
