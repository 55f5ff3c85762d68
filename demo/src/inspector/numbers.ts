// Reads the numbers that a visitor types or pastes.
import type { Dtype, Scalar } from 'reflexarc';

/** What Python prints around an array: `tensor(`, `np.float32(`, `dtype=torch.int64`, `shape=(2, 3)` and the like. */
const PYTHON =
  /<tf\.Tensor:|Parameter containing:|\bnumpy=|\b\w+=(?:\([^)]*\)|<[^>]*>|'[^']*'|[\w.]+)|\b[a-z][\w.]*(?=\()|>/gi;
/** The length that a JavaScript console prints before an array. */
const LENGTH = /^\s*\w*\(\d+\)(?=\s*\[)/;
/** How a spreadsheet may write a negative number. */
const ACCOUNTING = /(?<![\w=])\([\d.]+\)/;
const TIGHT_COMMA = /\d,\d/;
/** A thousand or more in one country, and a fraction in another. */
const GROUPED = /^[-+]?[1-9]\d{0,2}[.,]\d{3}$/;

const split = (text: string, separators: RegExp) => text.split(separators).filter(Boolean);

/** Splits everywhere but at a comma with no space after it. */
const looseWords = (text: string) => split(text, /[\s;[\]()]|,(?=[\s[(]|$)/);

export interface Words {
  words: string[];
  hasDecimalCommas: boolean;
}

function withDecimalCommas(words: string[]): Words {
  const doubtful = words.filter((word) => word.includes(','));
  if (doubtful.every((word) => GROUPED.test(word))) {
    throw new Error(
      `the comma in "${doubtful[0]}" could mark thousands or decimals; leave it out, or write a point`,
    );
  }
  return { words: words.map((word) => word.replace(',', '.')), hasDecimalCommas: true };
}

/**
 * A comma between two digits is a decimal one where something else parts the values of its row, as in `0,5 1`,
 * or where only that reading fits `count`.
 */
export function wordsOf(typed: string, count?: number): Words {
  const plain = typed.normalize('NFKC').replaceAll('−', '-').replace(LENGTH, '');
  if (plain.includes('...'))
    throw new Error('Python left values out at "..."; print the array with .tolist()');
  const bracketed = ACCOUNTING.exec(plain)?.[0];
  if (bracketed) throw new Error(`"${bracketed}" could be negative; write a minus sign, or no brackets`);
  const text = plain.replace(PYTHON, ' ').replace(/['"]/g, ' ');
  const list = { words: split(text, /[\s,;[\]()]+/), hasDecimalCommas: false };
  if (!TIGHT_COMMA.test(text)) return list;

  const loose = looseWords(text);
  const canBeDecimal = loose.every((word) => !/\.|,.*,/.test(word));
  const isMixed = split(text, /[\n[\]()]/).some((row) => TIGHT_COMMA.test(row) && looseWords(row).length > 1);
  if (canBeDecimal && isMixed) return withDecimalCommas(loose);
  const isEither = canBeDecimal && !/[[(]/.test(text);
  if ((isMixed && loose.some((word) => /^\D?\d+,\d+$/.test(word))) || (isEither && count === undefined)) {
    throw new Error(
      'a comma here could be a decimal one or part two values; write decimals with a point, and part all values alike',
    );
  }
  const fitsAlone = list.words.length !== count && [1, count].includes(loose.length);
  return isEither && fitsAlone ? withDecimalCommas(loose) : list;
}

export function scalarOf(word: string, dtype: Dtype): Scalar {
  const plain = word.replace(/^true$/i, '1').replace(/^false$/i, '0');
  if (dtype === 'int64' && /^-?\d+n?$/.test(plain)) return BigInt(plain.replace('n', ''));
  const number = Number(plain.replace(/inf(inity)?$/i, 'Infinity'));
  if (Number.isNaN(number) && !/^nan$/i.test(word)) throw new Error(`"${word}" is not a number`);
  if (dtype.startsWith('float')) return number;
  if (!Number.isInteger(number) || GROUPED.test(word)) throw new Error(`"${word}" is not a whole number`);
  return dtype === 'bool' ? number !== 0 : number;
}
