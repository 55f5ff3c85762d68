import { createSession, ReflexarcError, type Progress, type Session } from 'reflexarc';

import type { Model } from '../inspector/model';
import { codePart, metadataPart, specsPart, tensorsPart } from '../inspector/parts';
import { runnerParts } from '../inspector/runner';
import { checkpointSnippet, modelSnippet } from '../inspector/snippets';
import { element, find, showError } from '../ui/dom';

const hasCode = (error: unknown, ...codes: string[]) =>
  error instanceof ReflexarcError && codes.includes(error.code);

interface Report {
  parts: HTMLElement[];
  /** Why a model does not run, when its tensors could still be read. */
  problem?: unknown;
}

async function inspect(
  session: Session,
  files: File[],
  onProgress: (progress: Progress) => void,
): Promise<Report> {
  const named = (pattern: RegExp) => files.find(({ name }) => pattern.test(name))?.name;
  const entry = named(/\.(onnx|zip|index|index\.json)$/i) ?? files[0].name;
  const normalize = named(/\.zip$/i) && named(/\.pkl$/i);
  let model: Model | undefined;
  let problem: unknown;
  try {
    model = await session.load(files, { onProgress, normalize });
  } catch (error) {
    // A file of weights alone is no model, and one with an unknown operator still has tensors to show.
    if (!hasCode(error, 'format', 'unsupported')) throw error;
    if (hasCode(error, 'unsupported')) problem = error;
  }
  if (!model) {
    const tensors = await session
      .readCheckpoint(files, { onProgress })
      .catch((error) => Promise.reject(problem ?? error));
    return { parts: [tensorsPart(tensors), codePart(checkpointSnippet(entry))], problem };
  }
  const variables = [...model.namedVariables()].map(([name, variable]) => [name, variable.get()] as const);
  return {
    parts: [
      specsPart(model),
      metadataPart(model.metadata),
      ...runnerParts(session, model),
      codePart(modelSnippet(entry, model, normalize)),
      tensorsPart(new Map(variables)),
    ],
  };
}

async function fetchSample(name: string): Promise<File[]> {
  const response = await fetch(`policies/${name}`);
  if (!response.ok) throw new Error(`${name}: HTTP status ${response.status}`);
  return [new File([await response.blob()], name)];
}

export function startOwnFile(section: HTMLElement): void {
  const [drop, report] = [find(section, '.drop'), find(section, '.report')];
  const picker = find<HTMLInputElement>(section, 'input[type=file]');
  const progress = find<HTMLProgressElement>(section, 'progress');
  // Each choice of files gets a session of its own. Closing it stops its read and frees its memory.
  let current: Promise<Session> | undefined;

  async function open(chosen: File[] | Promise<File[]>): Promise<void> {
    current?.then((session) => session.close()).catch(() => undefined);
    const mine = (current = createSession());
    report.replaceChildren();
    showError(section);
    progress.removeAttribute('value');
    progress.hidden = false;
    try {
      const [files, session] = await Promise.all([chosen, mine]);
      const { parts, problem } = await inspect(session, files, ({ loaded, total }) => {
        if (total) progress.value = loaded / total;
      });
      if (current !== mine) return;
      showError(section, problem);
      report.replaceChildren(element('h3', {}, files.map(({ name }) => name).join(', ')), ...parts);
    } catch (error) {
      if (current === mine) showError(section, error);
    }
    if (current === mine) progress.hidden = true;
  }

  picker.addEventListener('change', () => {
    if (picker.files?.length) void open([...picker.files]);
    // Or choosing the same file again would go unnoticed.
    picker.value = '';
  });
  for (const sample of section.querySelectorAll('.sample')) {
    sample.addEventListener('click', () => void open(fetchSample(sample.textContent)));
  }

  // The whole page takes a drop: a near miss would otherwise leave the page for the file.
  addEventListener('dragover', (event) => {
    event.preventDefault();
    drop.classList.add('over');
  });
  addEventListener('dragleave', () => drop.classList.remove('over'));
  addEventListener('drop', (event) => {
    event.preventDefault();
    drop.classList.remove('over');
    if (!event.dataTransfer?.files.length) return;
    section.scrollIntoView();
    void open([...event.dataTransfer.files]);
  });
}
