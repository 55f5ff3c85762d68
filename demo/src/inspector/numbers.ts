// Splits what a visitor types or pastes into the words of its values.

/** What Python prints around an array: `tensor(`, `np.float32(`, `dtype=torch.int64`, `shape=(2, 3)` and the like. */
const PYTHON = /<tf\.Tensor:|\bnumpy=|\b\w+=(?:\([^)]*\)|<[^>]*>|'[^']*'|[\w.]+)|\b[a-z][\w.]*(?=\()|>/gi;
const TIGHT_COMMA = /\d,\d/;

const split = (text: string, separators: RegExp) => text.split(separators).filter(Boolean);

/** Splits everywhere but at a comma with no space after it. */
const looseWords = (text: string) => split(text, /[\s;[\]()]|,(?=[\s[(]|$)/);

export interface Words {
  words: string[];
  hasDecimalCommas: boolean;
}

/**
 * A comma between two digits is a decimal one where something else parts the values of its row, as in `0,5 1`,
 * or where only that reading fits `count`.
 */
export function wordsOf(typed: string, count: number): Words {
  if (/\.\.\.|…/.test(typed)) {
    throw new Error('Python left values out at "..."; print the array with .tolist()');
  }
  const text = typed.replace(PYTHON, ' ');
  const list = { words: split(text, /[\s,;[\]()]+/), hasDecimalCommas: false };
  if (!TIGHT_COMMA.test(text)) return list;

  const loose = looseWords(text);
  const decimal = { words: loose.map((word) => word.replace(',', '.')), hasDecimalCommas: true };
  const canBeDecimal = loose.every((word) => !/\.|,.*,/.test(word));
  const isMixed = split(text, /[\n[\]()]/).some((row) => TIGHT_COMMA.test(row) && looseWords(row).length > 1);
  if (isMixed && !canBeDecimal && loose.some((word) => /^\D?\d+,\d+$/.test(word))) {
    throw new Error(
      'a comma here could be a decimal one or part two values; write decimals with a point, and part all values alike',
    );
  }
  const fitsAlone = list.words.length !== count && [1, count].includes(loose.length) && !/[[(]/.test(text);
  return canBeDecimal && (isMixed || fitsAlone) ? decimal : list;
}
