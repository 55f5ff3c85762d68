// Usage: node scripts/start.mjs [VITE_ARGUMENT...]    `build` writes the demo as static files to demo/dist
import path from 'node:path';

import { buildPackage } from './lib/package.mjs';
import { main, root, runPackage } from './lib/shell.mjs';

await main(async () => {
  await buildPackage();
  runPackage('vite', [...process.argv.slice(2), '--config', path.join(root, 'demo/vite.config.ts')]);
});
