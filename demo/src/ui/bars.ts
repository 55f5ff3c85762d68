import { element, setText } from './dom';

/** Labelled bars. The result draws them from `origin`, a fraction of the track, to `origin + value * scale`. */
export function bars(host: HTMLElement, labels: string[], origin: number, format: (value: number) => string) {
  const rows = labels.map((label) => {
    const [bar, text] = [element('div'), element('output', { ariaLive: 'off', ariaLabel: label })];
    host.append(element('span', {}, label), element('div', { className: 'track' }, bar), text);
    return { bar, text };
  });
  return (values: ArrayLike<number>, scale = 1): void =>
    rows.forEach(({ bar, text }, i) => {
      const length = values[i] * scale;
      bar.style.left = `${100 * (origin + Math.min(0, length))}%`;
      bar.style.width = `${100 * Math.abs(length)}%`;
      bar.className = length < 0 ? 'negative' : '';
      setText(text, format(values[i]));
    });
}
