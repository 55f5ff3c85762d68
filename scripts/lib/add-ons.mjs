import fs from 'node:fs';
import path from 'node:path';

/** @typedef {{ name: string, isFormat: boolean, built: string, file: string }} AddOn */

/**
 * Those that cmake/add_ons.cmake built in `folder`.
 * @param {string} folder
 * @returns {AddOn[]}
 */
export function addOnsIn(folder) {
  const list = fs.readFileSync(path.join(folder, 'add-ons/list.txt'), 'utf8');
  return [...list.matchAll(/(\w+) (\w+)/g)].map(([, name = '', kind]) => ({
    name,
    isFormat: kind === 'format',
    built: path.join(folder, 'add-ons', `${name}.wasm`),
    file: `reflexarc-${name.replaceAll('_', '-')}.wasm`,
  }));
}

const exportOf = (/** @type {AddOn} */ { name }) =>
  name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
const formatsOf = (/** @type {AddOn[]} */ addOns) => addOns.filter(({ isFormat }) => isFormat);

/**
 * The sources of `reflexarc:add-ons` and `reflexarc/formats`.
 * @param {AddOn[]} addOns
 */
export function addOnModules(addOns) {
  // Bundlers recognise exactly this form of URL, and copy the file that it names.
  const urls = addOns.map(({ name, file }) => `${name}: () => new URL('./${file}', import.meta.url)`);
  const formats = formatsOf(addOns).map(
    (addOn) =>
      `export const ${exportOf(addOn)} = { name: '${addOn.name}', base64: '${fs.readFileSync(addOn.built, 'base64')}' };`,
  );
  return { 'add-ons': `export const addOnUrls = { ${urls.join()} };`, formats: formats.join('\n') };
}

/**
 * The declarations of `reflexarc/formats`.
 * @param {AddOn[]} addOns
 */
export function formatDeclarations(addOns) {
  const lines = formatsOf(addOns).map((addOn) => `export declare const ${exportOf(addOn)}: Format;\n`);
  return `import type { Format } from './add-ons.js';\n${lines.join('')}export type { Format };\n`;
}
