export type Colour = 'card' | 'well' | 'line' | 'ink' | 'soft' | 'warm' | 'cool' | 'third';

const colours = new Map<Colour, string>();
const listeners: (() => void)[] = [];

/** A colour of the style sheet, as six hex digits and an optional opacity, for drawing on a canvas. */
export function colour(name: Colour, opacity = 1): string {
  let value = colours.get(name);
  if (!value) {
    // An element resolves the colour for the theme, and a canvas spells it in hex.
    const canvas = document.body.appendChild(document.createElement('canvas'));
    const context = canvas.getContext('2d')!;
    canvas.style.color = `var(--${name})`;
    context.fillStyle = getComputedStyle(canvas).color;
    canvas.remove();
    colours.set(name, (value = context.fillStyle));
  }
  const alpha = Math.round(255 * Math.min(1, opacity));
  return value + alpha.toString(16).padStart(2, '0');
}

export function onThemeChange(listener: () => void): void {
  listeners.push(listener);
}

const CHOICE = 'reflexarc-theme';

/** A browser that blocks storage throws at any use of it. */
function withStorage<T>(use: (storage: Storage) => T): T | undefined {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

/** Follows the system's theme until the button switches it, and remembers that choice. */
export function startTheme(button: HTMLElement): void {
  const system = matchMedia('(prefers-color-scheme: dark)');
  let chosen = withStorage((storage) => storage.getItem(CHOICE));
  const isDark = () => (chosen ? chosen === 'dark' : system.matches);
  const apply = () => {
    document.documentElement.dataset.theme = isDark() ? 'dark' : 'light';
    button.textContent = isDark() ? 'Light' : 'Dark';
    button.ariaLabel = `${button.textContent} theme`;
    colours.clear();
    for (const listener of listeners) listener();
  };
  system.addEventListener('change', apply);
  button.addEventListener('click', () => {
    const theme = (chosen = isDark() ? 'light' : 'dark');
    withStorage((storage) => storage.setItem(CHOICE, theme));
    apply();
  });
  apply();
}
