import type { Shape } from 'reflexarc';

/** Text from a file must not steer the terminal. The escapes are JSON's, so JSON stays valid. */
export function printable(text: string): string {
  return text.replace(
    /(?![\n\t])\p{Cc}/gu,
    (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

export const warn = (text: string): void => console.error(printable(`reflexarc: ${text}`));

/** What JSON has no number for becomes a string: NaN, the infinities, and integers past 2^53. */
export function toJson(facts: unknown): string {
  return JSON.stringify(facts, (_, value: unknown) => {
    if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
    return typeof value === 'number' && !Number.isFinite(value) ? String(value) : value;
  });
}

export function columns(rows: string[][], indent = ''): string {
  const widths: number[] = [];
  for (const row of rows) row.forEach((cell, i) => (widths[i] = Math.max(widths[i] ?? 0, cell.length)));
  return rows
    .map((row) => (indent + row.map((cell, i) => cell.padEnd(widths[i])).join('  ')).trimEnd())
    .join('\n');
}

export const formatShape = (shape: Shape | null): string =>
  shape ? `[${shape.map((size) => size ?? '?').join(', ')}]` : 'any shape';

export const counted = (count: number, noun: string): string =>
  `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;

export const someOf = (names: string[]): string =>
  names.slice(0, 5).join(', ') + (names.length > 5 ? ` and ${names.length - 5} more` : '');

/** To three significant digits. */
export const rounded = (value: number): string => String(Number(value.toPrecision(3)));
