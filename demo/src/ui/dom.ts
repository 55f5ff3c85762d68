import { ReflexarcError } from 'reflexarc';

export function find<T extends HTMLElement = HTMLElement>(parent: ParentNode, selector: string): T {
  const found = parent.querySelector<T>(selector);
  if (!found) throw new Error(`the page has no ${selector}`);
  return found;
}

/** Strings among the children become text, never markup. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]> = {},
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Leaves the element alone when nothing changes, so that a screen reader does not repeat it. */
export function setText(target: HTMLElement, text: string): void {
  if (target.textContent !== text) target.textContent = text;
}

export const formatCount = (count: number): string => count.toLocaleString('en');

export const formatBytes = (bytes: number): string =>
  bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} KB` : `${(bytes / 1e6).toFixed(1)} MB`;

/** Calls `seen` once, when the target first comes on screen. */
export function whenInView(target: HTMLElement, seen: () => void): void {
  const observer = new IntersectionObserver((entries) => {
    if (!entries.some(({ isIntersecting }) => isIntersecting)) return;
    observer.disconnect();
    seen();
  });
  observer.observe(target);
}

export function offerDownload(name: string, content: BlobPart): void {
  const href = URL.createObjectURL(new Blob([content]));
  element('a', { href, download: name }).click();
  // Safari reads the URL some time after the click.
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

const HEADLINES: Record<string, string | undefined> = {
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

/** Shows an error in the first `.error` box under `parent`, or with no error hides the box. */
export function showError(parent: ParentNode, error?: unknown): void {
  const box = find(parent, '.error');
  box.hidden = error === undefined;
  const headline = error instanceof ReflexarcError ? HEADLINES[error.code] : undefined;
  const detail = error instanceof Error ? error.message : String(error ?? '');
  box.replaceChildren(...(headline ? [element('b', {}, headline), '\n'] : []), detail);
}
