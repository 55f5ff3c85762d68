import { createSession, type Session } from 'reflexarc';

import { startBalance } from './sections/balance';
import { startOwnFile } from './sections/own-file';
import { element, find, whenInView } from './ui/dom';
import { showError } from './ui/errors';
import { startPauseButton } from './ui/pause';
import { showWait } from './ui/readouts';
import { startTheme } from './ui/theme';

type Start = (section: HTMLElement, session: Session) => Promise<void> | void;

const session = createSession();
const withSession = async (section: HTMLElement, start: Start) => start(section, await session);

const BELOW: Record<string, (section: HTMLElement) => Promise<void>> = {
  // Its policy is compiled, and needs no session.
  robot: async (section) => (await import('./sections/robot')).startRobot(section),
  learn: async (section) => withSession(section, (await import('./sections/learn')).startLearn),
  swing: async (section) => withSession(section, (await import('./sections/swing')).startSwing),
  memory: async (section) => withSession(section, (await import('./sections/memory')).startMemory),
  crowd: async (section) => withSession(section, (await import('./sections/crowd')).startCrowd),
  ensemble: async (section) => withSession(section, (await import('./sections/ensemble')).startEnsemble),
};

async function run(section: HTMLElement, start: (section: HTMLElement) => Promise<void>): Promise<void> {
  const card = find(section, '.card');
  card.ariaBusy = 'true';
  showWait(section, 'Waiting for its files…');
  try {
    await start(section);
  } catch (error) {
    showError(section, error);
    // A browser remembers a failed import until the page is reloaded.
    card.replaceWith(element('button', { onclick: () => location.reload() }, 'Try again'));
  }
  card.ariaBusy = 'false';
}

startTheme(find(document, '#theme'));
startPauseButton(find(document, '#pause'));
startOwnFile(find(document, '#own'));
void run(find(document, '#balance'), (section) => withSession(section, startBalance));

// Each waits until it is seen, so that the first screen has the network to itself, and none waits for another.
for (const [id, start] of Object.entries(BELOW)) {
  const section = find(document, `#${id}`);
  whenInView(find(section, '.card'), () => void run(section, start));
}
