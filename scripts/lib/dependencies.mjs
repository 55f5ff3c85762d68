import fs from 'node:fs';
import path from 'node:path';

import { root, run } from './shell.mjs';

/** @param {string} file */
function readJson(file) {
  const full = path.join(root, file);
  return fs.existsSync(full) ? JSON.parse(fs.readFileSync(full, 'utf8')) : undefined;
}

/** Installs the npm packages unless every direct one is there at its locked version. */
export function installDependencies() {
  const { packages } = readJson('package-lock.json');
  const names = Object.keys({ ...packages[''].dependencies, ...packages[''].devDependencies });
  const isCurrent = (/** @type {string} */ name) =>
    readJson(`node_modules/${name}/package.json`)?.version === packages[`node_modules/${name}`].version;
  if (names.every(isCurrent)) return;
  console.log('Installing npm packages');
  // Scripts are off because `preprepare` would start a second build inside this one.
  run('npm', ['install', '--include=dev', '--ignore-scripts', '--no-save', '--no-audit', '--no-fund']);
}
