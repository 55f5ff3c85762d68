import fs from 'node:fs';
import path from 'node:path';

import { buildTargets } from './cmake.mjs';
import { Failure, onAllCores, outcomeOf, root } from './shell.mjs';

/**
 * Builds and runs the GoogleTest files whose path under tests/core contains one of `words`, or all of them.
 * @param {string[]} [words]
 * @param {string[]} [options] for GoogleTest
 */
export async function runNativeTests(words = [], options = []) {
  const names = fs
    .readdirSync(path.join(root, 'tests/core'), { recursive: true, encoding: 'utf8' })
    .filter(
      (file) => file.endsWith('_test.cpp') && (!words.length || words.some((word) => file.includes(word))),
    )
    .map((file) => path.basename(file, '.cpp'));
  if (!names.length) throw new Failure(`No file in tests/core matches ${words.join(' or ')}.`);
  const folder = buildTargets('native', names);
  const env = {
    UBSAN_OPTIONS: 'print_stacktrace=1',
    ASAN_OPTIONS: 'allocator_may_return_null=1',
    ...process.env,
  };
  /** @type {string[]} */
  const failed = [];
  await onAllCores(names, async (name) => {
    const { hasPassed, stdout, stderr } = await outcomeOf(
      path.join(folder, name),
      ['--gtest_brief=1', ...options],
      env,
    );
    console.log(`\n${name}\n${stdout}${stderr}`.trimEnd());
    if (!hasPassed) failed.push(name);
  });
  if (failed.length) throw new Failure(`Native tests failed: ${failed.join(', ')}`);
}
