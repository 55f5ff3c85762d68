import type { Session } from 'reflexarc';

import { element, setText } from '../ui/dom';
import { offerDownload } from '../ui/downloads';
import { errorBox, showError } from '../ui/errors';
import { formatBytes } from '../ui/units';
import { baseName } from './files';
import type { Inputs, Model } from './model';
import { labelled, note, widePart } from './parts';

const WEIGHTS = ['float32', 'float16', 'int8'] as const;

/** Offers the model as a compiled file, which takes inputs of the shapes that `readInputs` gives. */
export function compilePart(
  session: Session,
  model: Model,
  path: string,
  readInputs: () => Inputs | undefined,
): HTMLElement {
  const name = `${baseName(path).replace(/\.[^.]*$/, '')}.wasm`;
  const weights = element(
    'select',
    { name: 'weights' },
    ...WEIGHTS.map((type) => element('option', {}, type)),
  );
  const button = element('button', {}, 'Download compiled');
  const status = element('output', { className: 'note' });
  const made = widePart(
    'Compile it',
    note(
      'One WebAssembly file with the weights and only the kernels that they need. A page loads it with reflexarc/run.',
    ),
    element('div', { className: 'row' }, labelled('Weights', weights), button),
    status,
    errorBox(),
  );

  button.addEventListener('click', async () => {
    const inputs = readInputs();
    showError(made);
    setText(status, inputs ? 'Compiling…' : 'Fill in the inputs first: their shapes are compiled in.');
    if (!inputs) return;
    try {
      const options = { examples: [inputs], weights: WEIGHTS[weights.selectedIndex] };
      const bytes = await session.compile(session.makeCallable(model), options);
      setText(status, `${name}: ${formatBytes(bytes.length)}`);
      offerDownload(name, bytes);
    } catch (error) {
      setText(status, '');
      showError(made, error);
    }
  });
  return made;
}
