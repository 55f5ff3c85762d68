import { element, setText } from '../ui/dom';
import { widePart } from './parts';

/** A listing with a button that copies whatever it then holds. */
export class CodePart {
  readonly element: HTMLElement;
  private readonly code = element('code');
  private readonly copy = element('button', { className: 'quiet copy', ariaLive: 'polite' }, 'Copy');

  constructor(text = '') {
    this.element = widePart('Code', this.copy, element('pre', { tabIndex: 0 }, this.code));
    this.show(text);
    this.copy.addEventListener('click', async () => {
      try {
        await navigator.clipboard.writeText(this.code.textContent);
        setText(this.copy, 'Copied');
      } catch {
        // A page on plain HTTP has no clipboard.
        getSelection()?.selectAllChildren(this.code);
        setText(this.copy, 'Selected');
      }
    });
  }

  show(text: string): void {
    setText(this.code, text);
    setText(this.copy, 'Copy');
  }
}
