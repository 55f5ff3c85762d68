// Usage: node scripts/build.mjs [--dev] [--no-types] [--only wasm|native SOURCE_FILE...]
import { parseArgs } from 'node:util';

import { compileFiles } from './lib/cmake.mjs';
import { buildPackage } from './lib/package.mjs';
import { main } from './lib/shell.mjs';

await main(async () => {
  // Before version 11, `npm pack --ignore-scripts` runs `prepare` all the same.
  const { npm_lifecycle_event: event, npm_config_ignore_scripts: ignored } = process.env;
  if (event === 'prepare' && ignored === 'true') return;
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: { dev: { type: 'boolean' }, 'no-types': { type: 'boolean' }, only: { type: 'string' } },
  });
  if (values.only) compileFiles(values.only === 'native' ? 'native' : 'wasm', positionals);
  else await buildPackage({ dev: values.dev, types: !values.dev && !values['no-types'] });
});
