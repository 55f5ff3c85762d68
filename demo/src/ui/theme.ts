export type Colour = 'card' | 'well' | 'line' | 'ink' | 'soft' | 'warm' | 'cool' | 'third';

const colours = new Map<Colour, string>();
const listeners: (() => void)[] = [];

/** A colour of the style sheet, as six hex digits and an optional opacity, for drawing on a canvas. */
export function colour(name: Colour, opacity = 1): string {
  let value = colours.get(name);
  if (!value) {
    // A canvas spells out a colour that the minifier has shortened.
    const context = document.createElement('canvas').getContext('2d')!;
    context.fillStyle = getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
    colours.set(name, (value = context.fillStyle));
  }
  const alpha = Math.round(255 * Math.min(1, opacity));
  return value + alpha.toString(16).padStart(2, '0');
}

export function onThemeChange(listener: () => void): void {
  listeners.push(listener);
}

/** Follows the system's theme, and lets the button switch it. */
export function startTheme(button: HTMLElement): void {
  const system = matchMedia('(prefers-color-scheme: dark)');
  const { dataset } = document.documentElement;
  const apply = (dark: boolean) => {
    dataset.theme = dark ? 'dark' : 'light';
    button.textContent = dark ? 'Light' : 'Dark';
    button.ariaLabel = `${button.textContent} theme`;
    colours.clear();
    for (const listener of listeners) listener();
  };
  system.addEventListener('change', () => apply(system.matches));
  button.addEventListener('click', () => apply(dataset.theme !== 'dark'));
  apply(system.matches);
}
