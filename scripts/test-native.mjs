// Usage: node scripts/test-native.mjs [PART_OF_FILE_NAME...] [--gtest_filter=...]
import { runNativeTests } from './lib/native-tests.mjs';
import { main } from './lib/shell.mjs';

await main(() => {
  const args = process.argv.slice(2);
  return runNativeTests(
    args.filter((arg) => !arg.startsWith('--')),
    args.filter((arg) => arg.startsWith('--')),
  );
});
