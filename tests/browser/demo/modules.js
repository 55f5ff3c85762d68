// The demo's TypeScript, outside a page.
const path = require('node:path');

const { root } = require('../support.js');

function bundle(contents, format) {
  const stdin = { contents, resolveDir: path.join(root, 'demo/src') };
  const options = {
    stdin,
    format,
    bundle: true,
    write: false,
    packages: 'external',
    loader: { '.xml': 'text' },
  };
  return require('esbuild').buildSync(options).outputFiles[0].text;
}

function demoModule(file) {
  const made = {};
  new Function('module', 'require', bundle(`export * from './${file}';`, 'cjs'))(made, require);
  return made.exports;
}

module.exports = { bundle, demoModule };
