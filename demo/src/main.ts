import { createSession, type Session } from 'reflexarc';

import { startBalance } from './sections/balance';
import { startOwnFile } from './sections/own-file';
import { find, showError, whenInView } from './ui/dom';
import { startPauseButton } from './ui/loop';
import { startTheme } from './ui/theme';

type Start = (section: HTMLElement, session: Session) => Promise<void> | void;

const BELOW: Record<string, () => Promise<Start>> = {
  robot: async () => (await import('./sections/robot')).startRobot,
  learn: async () => (await import('./sections/learn')).startLearn,
  swing: async () => (await import('./sections/swing')).startSwing,
  memory: async () => (await import('./sections/memory')).startMemory,
  crowd: async () => (await import('./sections/crowd')).startCrowd,
  ensemble: async () => (await import('./sections/ensemble')).startEnsemble,
};

const session = createSession();

async function run(section: HTMLElement, start: Start | Promise<Start>): Promise<void> {
  const card = find(section, '.card');
  card.ariaBusy = 'true';
  try {
    const [startSection, ready] = await Promise.all([start, session]);
    await startSection(section, ready);
  } catch (error) {
    showError(section, error);
  }
  card.ariaBusy = 'false';
}

startTheme(find(document, '#theme'));
startPauseButton(find(document, '#pause'));
startOwnFile(find(document, '#own'));
void run(find(document, '#balance'), startBalance);

// Each waits until it is seen, so that the first screen has the network to itself, and none waits for another.
for (const [id, download] of Object.entries(BELOW)) {
  const section = find(document, `#${id}`);
  whenInView(find(section, '.card'), () => void run(section, download()));
}
