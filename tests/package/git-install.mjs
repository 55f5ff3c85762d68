// Installs the last commit from a git URL, which builds it, and runs a policy. Too slow for `npm test`; CI runs it.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { pathToFileURL } from 'node:url';

import { createApp, root, shell, stepUnderNode } from './install.js';

const app = createApp();
try {
  const { pendulum } = JSON.parse(fs.readFileSync(`${app}/expected.json`, 'utf8'));
  const commit = (await shell(root, 'git', ['rev-parse', 'HEAD'])).trim();
  await shell(app, 'npm', ['install', '--prefer-offline', `git+${pathToFileURL(root)}#${commit}`]);
  const { torque } = await stepUnderNode(app, "await import('reflexarc')", pendulum.obs);
  assert.ok(
    Math.abs(torque - pendulum.torque) < 1e-5,
    `the torque is ${torque}, expected ${pendulum.torque}`,
  );
  console.log('The package installs from a git URL and runs.');
} finally {
  fs.rmSync(app, { recursive: true, force: true });
}
