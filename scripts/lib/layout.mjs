// Holds the source to the layout that docs/architecture.md describes.
import { read } from './generated.mjs';
import { Failure } from './shell.mjs';

/** A folder of src/ includes only itself and those before it. */
const ORDER = 'core io kernels exec runner graph transforms runtime checkpoint nn models compiler api'.split(
  ' ',
);

/**
 * @param {string} file a C++ file under src/
 * @param {string} text
 */
function faultsOf(file, text) {
  const folder = file.split('/')[1] ?? '';
  const place = ORDER.indexOf(folder);
  if (place < 0) return [`src/${folder} has no place in the order of scripts/lib/layout.mjs`];
  const faults = [...text.matchAll(/^#include "(\w+)\/.*"/gm)]
    .filter(([, other]) => ORDER.indexOf(other ?? '') > place)
    .map(([line]) => `${line} reaches a later folder`);
  if (folder !== 'api' && /(?<!Eigen::)\bDynamic\b/.test(text))
    faults.push('only src/api and bindings may name Dynamic');
  return faults;
}

/** @param {string[]} files C++ files, from the root */
export function checkLayout(files) {
  const faults = files
    .filter((file) => file.startsWith('src/'))
    .flatMap((file) => faultsOf(file, read(file)).map((fault) => `${file}: ${fault}`));
  if (faults.length > 0) throw new Failure(faults.join('\n'));
}
