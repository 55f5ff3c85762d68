const fs = require('node:fs');
const path = require('node:path');
const { gzipSync } = require('node:zlib');

const gzipped = (name) => gzipSync(fs.readFileSync(path.join(__dirname, '../../dist', name))).length;

test.each(['reflexarc.wasm', 'reflexarc-relaxed.wasm'])(
  'the JavaScript and %s are at most 400 KB gzipped',
  (wasm) => {
    expect(gzipped('index.js') + gzipped(wasm)).toBeLessThanOrEqual(400_000);
  },
);

const addOns = fs
  .readdirSync(path.join(__dirname, '../../dist'))
  .filter((name) => /^reflexarc-(?!relaxed).*\.wasm$/.test(name));

test.each(addOns)('%s is at most 120 KB gzipped', (name) => {
  expect(gzipped(name)).toBeLessThanOrEqual(120_000);
});
