import type { Scalar } from 'reflexarc';

import { element, formatCount, setText } from '../ui/dom';
import { countOf, type Port } from './model';
import { wordsOf } from './numbers';

/** An input with more values than this starts as one value, which fills it. */
const MOST_SPELT_OUT = 64;
const MOST_VALUES = 2 ** 24;

export interface Entry {
  shape: number[];
  /** Every value, or one that fills the shape. */
  values: Scalar[] | 'random';
}

/** The first axis is taken for the batch. Any other free size is the visitor's to give. */
function startingShape({ shape }: Port): string {
  return shape?.map((size, axis) => size ?? (axis === 0 ? 1 : '?')).join(', ') ?? '?';
}

/** The editable shape and values of one input. */
export class Field {
  readonly element: HTMLElement;
  private readonly shape: HTMLInputElement;
  private readonly values: HTMLTextAreaElement;
  private readonly problem = element('p', { className: 'problem', ariaLive: 'polite' });
  /** A lone whole number, such as a sample rate, has no value that is a safe guess. */
  private readonly isSetting: boolean;
  /** Zeros would forbid every action. */
  private readonly isMask: boolean;

  constructor(readonly port: Port) {
    this.isSetting = port.shape?.length === 0 && port.dtype.includes('int');
    this.isMask = /mask/i.test(port.name);
    this.shape = element('input', {
      value: startingShape(port),
      readOnly: port.shape?.includes(null) === false,
      autocomplete: 'off',
    });
    this.values = element('textarea', { rows: this.isSetting ? 1 : 2, spellcheck: false });
    this.element = element(
      'fieldset',
      { name: port.name },
      element('legend', {}, `${port.name}: ${port.dtype}`),
      element('label', { hidden: port.shape?.length === 0 }, 'shape', this.shape),
      element('label', {}, 'values', this.values),
      this.problem,
    );
    this.values.value = this.isSetting ? '' : this.isMask ? '1' : '0';
  }

  /** Takes over what was typed for this input before the model was loaded again. */
  copyFrom(other: Field): void {
    this.shape.value = other.shape.value;
    this.values.value = other.values.value;
  }

  /** Leaves single numbers and masks as they are. */
  randomise(): void {
    if (this.isMask || this.port.shape?.length === 0) return;
    this.values.value = 'random';
    const entry = this.read();
    if (entry && countOf(entry.shape) <= MOST_SPELT_OUT) this.values.value = this.dataOf(entry).join(', ');
  }

  /** Undefined when the field is not fit to run, which it then says beneath itself. */
  read(): Entry | undefined {
    try {
      const shape = this.readShape();
      const entry = { shape, values: this.readValues(countOf(shape)) };
      setText(this.problem, '');
      return entry;
    } catch (error) {
      setText(this.problem, `${this.port.name}: ${(error as Error).message}`);
      return undefined;
    }
  }

  dataOf({ shape, values }: Entry): Scalar[] {
    return Array.from({ length: countOf(shape) }, (_, i) =>
      values === 'random' ? this.draw() : values[i % values.length],
    );
  }

  private readShape(): number[] {
    const words = this.shape.value.split(/[\s,;[\]()]+/).filter(Boolean);
    if (!this.port.shape && words.includes('?'))
      throw new Error('the file gives no shape; type one, such as 1, 48');
    if (words.includes('?')) throw new Error('the file leaves a size free; replace each ? by a size');
    if (!words.every((word) => /^\d+$/.test(word))) throw new Error('a shape is a list of whole numbers');
    const shape = words.map(Number);
    if (countOf(shape) > MOST_VALUES)
      throw new Error(`this page takes up to ${formatCount(MOST_VALUES)} values`);
    return shape;
  }

  private readValues(count: number): Entry['values'] {
    if (this.values.value.trim() === 'random') return 'random';
    const { words, hasDecimalCommas } = wordsOf(this.values.value, count);
    if (words.length === 1 || words.length === count) return words.map((word) => this.parse(word));
    if (!words.length) throw new Error('give it a value');
    const reading = hasDecimalCommas ? ', read with decimal commas' : '';
    throw new Error(
      `the shape holds ${formatCount(count)} values, but there are ${formatCount(words.length)}${reading}`,
    );
  }

  private draw(): Scalar {
    const { dtype } = this.port;
    if (dtype.startsWith('float')) return Math.round(200 * Math.random() - 100) / 100;
    // Other integers are often indices, of which only the first two are likely to exist.
    return this.parse(String(Math.floor(Math.random() * (dtype === 'uint8' ? 256 : 2))));
  }

  private parse(word: string): Scalar {
    const { dtype } = this.port;
    const plain = word
      .replace('−', '-')
      .replace(/^true$/i, '1')
      .replace(/^false$/i, '0');
    if (dtype === 'int64' && /^-?\d+$/.test(plain)) return BigInt(plain);
    const number = Number(plain.replace(/inf$/i, 'Infinity'));
    if (Number.isNaN(number) && !/^nan$/i.test(word)) throw new Error(`"${word}" is not a number`);
    if (dtype.startsWith('float')) return number;
    if (!Number.isInteger(number)) throw new Error(`"${word}" is not a whole number`);
    return dtype === 'bool' ? number !== 0 : number;
  }
}
