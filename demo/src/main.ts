import { createSession, type Session } from 'reflexarc';

import { startBalance } from './sections/balance';
import { startCrowd } from './sections/crowd';
import { startEnsemble } from './sections/ensemble';
import { startMemory } from './sections/memory';
import { startOwnFile } from './sections/own-file';
import { startSwing } from './sections/swing';
import { find, showError } from './ui/dom';
import { startPauseButton } from './ui/loop';
import { startTheme } from './ui/theme';

startTheme(find(document, '#theme'));
startPauseButton(find(document, '#pause'));
startOwnFile(find(document, '#own'));

const sections: Record<string, (section: HTMLElement, session: Session) => Promise<void>> = {
  balance: startBalance,
  swing: startSwing,
  memory: startMemory,
  crowd: startCrowd,
  ensemble: startEnsemble,
};

// One after another, so that the top of the page has the network to itself.
const session = createSession();
for (const [id, start] of Object.entries(sections)) {
  const section = find(document, `#${id}`);
  try {
    await start(section, await session);
  } catch (error) {
    showError(section, error);
  }
}
