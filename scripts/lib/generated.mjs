import fs from 'node:fs';
import path from 'node:path';

import { root } from './shell.mjs';

/** @param {string} file from the root */
export const read = (file) => fs.readFileSync(path.join(root, file), 'utf8');

/** @param {string} folder from the root, whose C++ sources it joins */
export const readAll = (folder) =>
  fs
    .readdirSync(path.join(root, folder))
    .filter((file) => file.endsWith('.cpp'))
    .sort()
    .map((file) => read(`${folder}/${file}`))
    .join('\n');

/**
 * Gives a fault unless a committed file has the text that it is generated from, or `mends` lets it write that.
 * @param {string} file
 * @param {string} text
 * @param {boolean} mends
 */
export function keepGenerated(file, text, mends) {
  if (fs.existsSync(path.join(root, file)) && read(file) === text) return [];
  if (!mends) return [`${file} is out of date: run npm run lint -- --fix`];
  fs.writeFileSync(path.join(root, file), text);
  return [];
}
