import { type Files, fromDrop, fromPicker } from '../inspector/files';
import type { Inspector } from '../inspector/inspector';
import { find } from '../ui/dom';
import { download } from '../ui/downloads';
import { showError } from '../ui/errors';

async function fetchSample(name: string): Promise<Files> {
  return fromPicker([new File([await download(`policies/${name}`)], name)]);
}

export function startOwnFile(section: HTMLElement): void {
  const drop = find(section, '.drop');
  let inspector: Inspector | undefined;
  let latest: unknown;

  async function open(chosen: Files | Promise<Files>): Promise<void> {
    latest = chosen;
    try {
      const [files, { Inspector }] = await Promise.all([chosen, import('../inspector/inspector')]);
      if (latest === chosen) await (inspector ??= new Inspector(section)).add(files);
    } catch (error) {
      if (latest === chosen) showError(section, error);
    }
  }

  for (const picker of section.querySelectorAll<HTMLInputElement>('input[type=file]')) {
    picker.addEventListener('change', () => {
      if (picker.files?.length) void open(fromPicker(picker.files));
      // Or choosing the same file again would go unnoticed.
      picker.value = '';
    });
  }
  for (const sample of section.querySelectorAll('.sample')) {
    sample.addEventListener('click', () => void open(fetchSample(sample.textContent)));
  }

  // The whole page takes a drop: a near miss would otherwise leave the page for the file.
  const hasFiles = ({ dataTransfer }: DragEvent) => dataTransfer?.types.includes('Files');
  addEventListener('dragover', (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    drop.classList.add('over');
  });
  addEventListener('dragleave', () => drop.classList.remove('over'));
  addEventListener('drop', (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    drop.classList.remove('over');
    section.scrollIntoView();
    void open(fromDrop(event.dataTransfer!));
  });
}
