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
