// Usage: node scripts/build.mjs [--dev] [--no-types] [--only wasm|native SOURCE_FILE...]
// An install from git runs this as `preprepare`. Were it `prepare`, npm would warn of it to those who install a tarball.
import { parseArgs } from 'node:util';

import { compileFiles } from './lib/cmake.mjs';
import { buildPackage } from './lib/package.mjs';
import { main } from './lib/shell.mjs';

await main(async () => {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: { dev: { type: 'boolean' }, 'no-types': { type: 'boolean' }, only: { type: 'string' } },
  });
  if (values.only) compileFiles(values.only === 'native' ? 'native' : 'wasm', positionals);
  else await buildPackage({ dev: values.dev, types: !values.dev && !values['no-types'] });
});
