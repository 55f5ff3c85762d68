// Usage: node scripts/lint.mjs                          every check, on every file
//        node scripts/lint.mjs [--fix] [--tidy] FILE...  these files; clang-tidy only if asked
import { execFile } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { parseArgs, promisify } from 'node:util';

import { installDependencies } from './lib/dependencies.mjs';
import { checkLayout } from './lib/layout.mjs';
import { checkOperators } from './lib/operators.mjs';
import { buildPackage } from './lib/package.mjs';
import { Failure, jobs, main, outputOf, root, run, runAll, runPackage, which } from './lib/shell.mjs';
import { buildTools, condaPrefix, emscripten } from './lib/toolchain.mjs';

/** Versions of clang-format disagree, so it has to be this one. */
function clangFormat() {
  const own = which('clang-format-14', 'clang-format');
  if (own && outputOf(own, ['--version'])?.includes('version 14.')) return own;
  return path.join(condaPrefix('format', 'clang-format 14'), 'bin/clang-format');
}

function gtestHeaders() {
  const system = ['/usr', '/usr/local', '/opt/homebrew'].find((prefix) =>
    fs.existsSync(`${prefix}/include/gtest`),
  );
  return path.join(system ?? condaPrefix('gtest', 'GoogleTest'), 'include');
}

/** @param {string[]} files */
async function clangTidy(files) {
  const own = which('clang-tidy-22');
  const tidy = own ?? path.join(condaPrefix('lint', 'clang-tidy-22'), 'bin/clang-tidy');
  const { bin, env } = emscripten();
  const target = outputOf(path.join(bin, 'em++'), ['--cflags', '-msimd128', '-fwasm-exceptions'], {
    env: { ...process.env, ...env },
  });
  const flags = [
    ...(target ?? '').trim().split(/\s+/),
    ...['-std=c++20', '-fno-rtti', '-Isrc', `-isystem${buildTools().eigen}`, '-DEIGEN_NO_IO'],
    ...['-Itests/core', `-idirafter${gtestHeaders()}`],
    ...['-DEMSCRIPTEN_HAS_UNBOUND_TYPE_NAMES=0', '-Wall', '-Wextra', '-Wno-missing-field-initializers'],
  ];
  const waiting = [...files];
  const reports = new Set();
  const work = async () => {
    for (let file; (file = waiting.pop());) {
      await promisify(execFile)(tidy, ['--quiet', file, '--', ...flags], { cwd: root }).catch((error) => {
        // A fault in a header comes back once for each file that includes it.
        for (const report of (error.stdout || error.message).split(/^(?=\S+: error:)/m)) reports.add(report);
      });
    }
  };
  await Promise.all(Array.from({ length: jobs }, work));
  if (reports.size) throw new Failure([...reports].join(''));
}

function typeCheck() {
  for (const project of ['web', 'scripts', 'demo', 'examples']) runPackage('tsc', ['-p', project]);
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
