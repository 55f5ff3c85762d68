import { createSession, type Session } from 'reflexarc';

import { element, find } from '../ui/dom';
import { hasCode, showError } from '../ui/errors';
import { type Choice, chooseNext } from './choice';
import type { Files } from './files';
import { cutForm, fileMenus } from './options';
import { note } from './parts';
import { type Report, reportOn, signaturesIn } from './report';
import type { Runner } from './runner';

/** Shows a report on the files that the visitor gave last. */
export class Inspector {
  // Each reading gets a session of its own. Closing it stops its read and frees its memory.
  private session?: Promise<Session>;
  private choice?: Choice;
  private runner?: Runner;
  private lacksCompanion = false;

  constructor(private readonly section: HTMLElement) {}

  add(files: Files): Promise<void> {
    return this.open(chooseNext(files, this.choice, this.lacksCompanion));
  }

  private readonly reopen = (choice: Choice): void => void this.open(choice);

  private async open(choice: Choice): Promise<void> {
    const progress = find<HTMLProgressElement>(this.section, 'progress');
    const isSameFile = choice.files.get(choice.entry) === this.choice?.files.get(this.choice.entry);
    if (!isSameFile) this.runner = undefined;
    this.choice = choice;
    this.session?.then((session) => session.close()).catch(() => undefined);
    const session = (this.session = createSession());
    const focused = this.section.querySelector('.report [name]:focus')?.getAttribute('name');
    find(this.section, '.report').inert = true;
    showError(this.section);
    progress.removeAttribute('value');
    progress.hidden = false;

    let report: Report;
    try {
      report = await reportOn({
        session: await session,
        choice,
        earlier: this.runner,
        onProgress: ({ loaded, total }) => total && (progress.value = loaded / total),
        reopen: this.reopen,
      });
    } catch (problem) {
      const advice = hasCode(problem, 'fetch') ? ' Add the missing file, and it will be read again.' : '';
      report = { verdict: `It could not be read.${advice}`, parts: [], problem };
    }
    if (this.session !== session) return;
    const signatures = signaturesIn(report.problem);
    if (signatures && !choice.signature)
      return this.open({ ...choice, signatures, signature: signatures[0] });
    progress.hidden = true;
    this.runner = report.runner ?? this.runner;
    this.lacksCompanion = hasCode(report.problem, 'fetch');
    this.show(report.settled ?? choice, report);
    if (focused)
      this.section.querySelector<HTMLElement>(`:not(fieldset)[name="${CSS.escape(focused)}"]`)?.focus();
  }

  private show(choice: Choice, { verdict, parts, canCut, problem }: Report): void {
    const menus = fileMenus(choice, this.reopen);
    const isCut = Boolean(choice.inputs ?? choice.outputs);
    const report = find(this.section, '.report');
    const heading = element(
      'div',
      { className: 'stack full heading' },
      element('h3', {}, choice.entry),
      note(verdict),
      ...(menus.length ? [element('div', { className: 'row' }, ...menus)] : []),
      ...(canCut || isCut ? [cutForm(choice, isCut || problem !== undefined, this.reopen)] : []),
    );
    showError(this.section, problem);
    report.replaceChildren(heading, ...parts);
    report.inert = false;
  }
}
