import { type ErrorCode, ReflexarcError } from 'reflexarc';

import { element, find } from './dom';

const HEADLINES: Partial<Record<ErrorCode, string>> = {
  format: 'This is not a file that reflexarc can read.',
  truncated: 'The file is cut short.',
  checksum: 'The file is damaged.',
  unsupported: 'This needs something that reflexarc does not support.',
  fetch: 'A file is missing or could not be downloaded.',
  mismatch: 'The files do not belong together.',
  limit: 'This is past one of the limits.',
  shape: 'The shapes do not fit.',
  dtype: 'A value has the wrong type.',
  index: 'An index is out of range.',
};

export const hasCode = (error: unknown, ...codes: ErrorCode[]): error is ReflexarcError =>
  error instanceof ReflexarcError && codes.includes(error.code);

export const errorBox = (): HTMLElement => element('p', { className: 'error', role: 'alert', hidden: true });

/** Shows an error in the first `.error` box under `parent`, or with no error hides the box. */
export function showError(parent: ParentNode, error?: unknown): void {
  const box = find(parent, '.error');
  box.hidden = error === undefined;
  const headline = error instanceof ReflexarcError ? HEADLINES[error.code] : undefined;
  const detail = error instanceof Error ? error.message : String(error ?? '');
  box.replaceChildren(...(headline ? [element('b', {}, headline), '\n'] : []), detail);
}
