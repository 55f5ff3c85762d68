import { element, setText } from '../ui/dom';
import { dataOf, type Entry, readEntry } from './entry';
import { formatShape } from './format';
import { countOf, type Port } from './model';

/** Random values are written out in the field up to this many. */
const MOST_SPELT_OUT = 64;

/** The first axis is taken for the batch. Any other free size is the visitor's to give. */
const startingShape = ({ shape }: Port): string =>
  (shape ?? [null, null]).map((size, axis) => size ?? (axis === 0 ? 1 : '?')).join(', ');

/** A lone whole number, such as a sample rate, has no value that is a safe guess. */
const isSetting = ({ dtype, shape }: Port): boolean =>
  (dtype === 'int32' || dtype === 'int64') && ['[]', '[1]'].includes(formatShape(shape));

/** Zeros would forbid every action. */
const isMask = ({ name }: Port): boolean => /mask/i.test(name);

/** The editable shape and values of one input. */
export class Field {
  readonly element: HTMLElement;
  private readonly shape: HTMLInputElement;
  private readonly values: HTMLTextAreaElement;
  private readonly remark = element('p', { className: 'remark', ariaLive: 'polite' });

  constructor(readonly port: Port) {
    this.shape = element('input', {
      value: startingShape(port),
      readOnly: port.shape?.includes(null) === false,
      autocomplete: 'off',
    });
    this.values = element('textarea', { rows: isSetting(port) ? 1 : 2, spellcheck: false });
    this.element = element(
      'fieldset',
      { name: port.name, className: 'field' },
      element('legend', {}, `${port.name}: ${port.dtype}`),
      element('label', { hidden: port.shape?.length === 0 }, 'shape', this.shape),
      element('label', {}, 'values', this.values),
      this.remark,
    );
    this.values.value = isSetting(port) ? '' : isMask(port) ? '1' : '0';
  }

  /** Takes over what was typed for this input before the model was loaded again. */
  copyFrom(other: Field): void {
    if (formatShape(other.port.shape) !== formatShape(this.port.shape)) return;
    this.shape.value = other.shape.value;
    this.values.value = other.values.value;
  }

  /** Leaves settings, single numbers and masks as they are. */
  randomise(): void {
    const { port } = this;
    if (isSetting(port) || isMask(port) || port.shape?.length === 0) return;
    // A free size that the values gave would be lost with them.
    const before = this.read();
    if (before) this.shape.value = before.shape.join(', ');
    this.values.value = 'random';
    const entry = this.read();
    if (entry && countOf(entry.shape) <= MOST_SPELT_OUT)
      this.values.value = dataOf(port.dtype, entry).join(', ');
  }

  /** Undefined when the field is not fit to run, which it then says beneath itself. */
  read(): Entry | undefined {
    let entry: Entry | undefined;
    try {
      entry = readEntry(this.port, this.shape.value, this.values.value);
      setText(this.remark, this.shape.value.includes('?') ? `Read as ${formatShape(entry.shape)}.` : '');
    } catch (error) {
      setText(this.remark, `${this.port.name}: ${(error as Error).message}`);
    }
    this.remark.classList.toggle('problem', !entry);
    return entry;
  }
}
