import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';

import { root } from '../browser/support.js';

/** Peers are large, so only those who run a benchmark install them. Gives the `node_modules` that holds them. */
export function installPeers(versions) {
  const packages = Object.entries(versions).map(([name, version]) => `${name}@${version}`);
  const folder = path.join(root, 'build', packages[0].replace(/\W+/g, '-'));
  const modules = path.join(folder, 'node_modules');
  if (!Object.keys(versions).every((name) => fs.existsSync(path.join(modules, name)))) {
    fs.mkdirSync(folder, { recursive: true });
    fs.writeFileSync(path.join(folder, 'package.json'), '{}');
    execFileSync('npm', ['install', '--silent', '--ignore-scripts', ...packages], {
      cwd: folder,
      stdio: 'inherit',
      shell: process.platform === 'win32',
    });
  }
  return modules;
}
