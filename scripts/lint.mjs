// Usage: node scripts/lint.mjs                          every check, on every file
//        node scripts/lint.mjs [--fix] [--tidy] FILE...  these files; clang-tidy only if asked
import fs from 'node:fs';
import path from 'node:path';
import { parseArgs } from 'node:util';

import { checkCoreCalls } from './lib/core-calls.mjs';
import { installDependencies } from './lib/dependencies.mjs';
import { checkLayout } from './lib/layout.mjs';
import { checkOperators } from './lib/operators.mjs';
import { buildPackage } from './lib/package.mjs';
import { main, outputOf, root, run, runAll, runPackage, which } from './lib/shell.mjs';
import { clangTidy } from './lib/tidy.mjs';
import { condaPrefix } from './lib/toolchain.mjs';

/** Versions of clang-format disagree, so it has to be this one. */
function clangFormat() {
  const own = which('clang-format-14', 'clang-format');
  if (own && outputOf(own, ['--version'])?.includes('version 14.')) return own;
  return path.join(condaPrefix('format', 'clang-format 14'), 'bin/clang-format');
}

function typeCheck() {
  for (const project of ['web', 'scripts', 'demo', 'examples', 'cli']) runPackage('tsc', ['-p', project]);
}

await main(async () => {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: { fix: { type: 'boolean' }, tidy: { type: 'boolean' } },
  });
  const everything = !positionals.length;
  installDependencies();
  // The demo is checked against the package's declarations.
  if (everything && !fs.existsSync(path.join(root, 'dist/types'))) await buildPackage();
  const files = everything
    ? (outputOf('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard']) ?? '').split('\0')
    : positionals.map((file) => path.relative(root, file));
  const matching = (/** @type {RegExp} */ pattern) =>
    files.filter((file) => pattern.test(file) && fs.existsSync(path.join(root, file)));
  const [cpp, scripts] = [matching(/\.(cpp|h)$/), matching(/\.[cm]?[jt]s$/)];

  await runAll({
    'clang-format':
      cpp.length > 0 &&
      (() => run(clangFormat(), [...(values.fix ? ['-i'] : ['--dry-run', '-Werror']), ...cpp])),
    layout: cpp.length > 0 && (() => checkLayout(cpp)),
    operators: () => checkOperators(values.fix === true),
    bindings: () => checkCoreCalls(values.fix === true),
    Prettier:
      scripts.length > 0 &&
      (() => runPackage('prettier', ['--log-level=warn', values.fix ? '--write' : '--check', ...scripts])),
    ESLint:
      scripts.length > 0 &&
      (() => runPackage('eslint', ['--max-warnings=0', ...(values.fix ? ['--fix'] : []), ...scripts])),
    tsc: everything && typeCheck,
    'clang-tidy': (everything || values.tidy === true) && (() => clangTidy(matching(/\.cpp$/))),
  });
});
