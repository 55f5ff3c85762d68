import { chromiumPath, firefoxPath, jscPath } from './lib/browsers.cjs';
import { runNativeTests } from './lib/native-tests.mjs';
import { buildPackage } from './lib/package.mjs';
import { Failure, jobs, main, runAll, runPackage } from './lib/shell.mjs';

await main(async () => {
  const missing = [!chromiumPath && 'Chromium', !firefoxPath && 'Firefox', !jscPath && 'JavaScriptCore (jsc)']
    .filter(Boolean)
    .join(' and ');
  if (missing && process.env.CI) throw new Failure(`CI needs ${missing}.`);
  await buildPackage();
  await runAll({
    Jest: () => runPackage('jest', [`--maxWorkers=${Math.min(jobs, 4)}`]),
    'native tests': () => runNativeTests(),
  });
  if (missing) console.warn(`\nSkipped the browser tests for ${missing}: not installed.`);
});
