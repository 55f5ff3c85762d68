import type { Scalar, TensorLike } from 'reflexarc';

import { element, formatCount } from '../ui/dom';
import { countOf, type Port, smallestShape } from './model';

/** An input with more values than this starts as one value, which fills it. */
const MOST_SPELT_OUT = 64;
const MOST_VALUES = 2 ** 24;

const wordsOf = (text: string) => text.split(/[\s,;[\]()]+/).filter(Boolean);

/** The editable shape and values of one input. */
export class Field {
  readonly element: HTMLElement;
  private readonly shape: HTMLInputElement;
  private readonly values: HTMLTextAreaElement;

  constructor(readonly port: Port) {
    const sizes = smallestShape(port.shape);
    this.shape = element('input', {
      value: sizes.join(', '),
      readOnly: !port.shape.includes(null),
      autocomplete: 'off',
    });
    this.values = element('textarea', { rows: 2, spellcheck: false });
    this.element = element(
      'fieldset',
      {},
      element('legend', {}, `${port.name}: ${port.dtype}`),
      element('label', {}, 'shape', this.shape),
      element('label', {}, 'values', this.values),
    );
    this.fill('0');
  }

  private refuse(problem: string): never {
    throw new Error(`${this.port.name}: ${problem}`);
  }

  private get sizes(): number[] {
    const words = wordsOf(this.shape.value);
    if (!words.every((word) => /^\d+$/.test(word))) this.refuse('a shape is a list of whole numbers');
    return words.map(Number);
  }

  private parse(word: string): Scalar {
    const { dtype } = this.port;
    if (word === 'random') {
      if (dtype.startsWith('float')) return Math.round(200 * Math.random() - 100) / 100;
      // Other integers are often indices, of which only the first two are likely to exist.
      return this.parse(String(Math.floor(Math.random() * (dtype === 'uint8' ? 256 : 2))));
    }
    if (dtype === 'bool' && /^(0|1|true|false)$/i.test(word)) return /1|true/i.test(word);
    if (dtype === 'int64' && /^-?\d+$/.test(word)) return BigInt(word);
    const number = Number(word.replace('−', '-').replace(/inf$/i, 'Infinity'));
    return Number.isNaN(number) && !/^nan$/i.test(word) ? this.refuse(`"${word}" is not a number`) : number;
  }

  /** Sets every value to a number, or to `random`. */
  fill(word: string): void {
    const count = countOf(this.sizes);
    this.values.value =
      count > MOST_SPELT_OUT ? word : Array.from({ length: count }, () => this.parse(word)).join(', ');
  }

  read(): TensorLike {
    const [shape, words] = [this.sizes, wordsOf(this.values.value)];
    const count = countOf(shape);
    if (count > MOST_VALUES) this.refuse(`this page takes up to ${formatCount(MOST_VALUES)} values`);
    if (words.length !== 1 && words.length !== count) {
      this.refuse(`the shape holds ${formatCount(count)} values, but there are ${formatCount(words.length)}`);
    }
    return { shape, data: Array.from({ length: count }, (_, i) => this.parse(words[i % words.length])) };
  }
}
