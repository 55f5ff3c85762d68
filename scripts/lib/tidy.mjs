import { createHash } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';

import { Failure, onAllCores, outcomeOf, outputOf, root, which } from './shell.mjs';
import { buildTools, cacheFolder, condaPrefix, emscripten } from './toolchain.mjs';

const INCLUDE_FOLDERS = ['src', 'tests/core'];
const FOLDER = 'build/tidy';

function gtestHeaders() {
  const system = ['/usr', '/usr/local', '/opt/homebrew'].find((prefix) =>
    fs.existsSync(`${prefix}/include/gtest`),
  );
  return path.join(system ?? condaPrefix('gtest', 'GoogleTest'), 'include');
}

/** What the build gives the entry points of add-ons: one importer stands for all, and a byte for the runner. */
const ENTRY_POINT_FLAGS = [
  '-DREFLEXARC_ADD_ON_HEADER="models/torch/importer.h"',
  ...['-DREFLEXARC_IMPORTER=torch::makeImporter', '-DREFLEXARC_EXPANDER=nullptr'],
  ...[`--embed-dir=${FOLDER}`, '-Wno-c23-extensions'],
];

function compilerFlags() {
  const { bin, env } = emscripten();
  const target = outputOf(path.join(bin, 'em++'), ['--cflags', '-msimd128', '-fwasm-exceptions'], {
    env: { ...process.env, ...env },
  });
  return [
    ...(target ?? '').trim().split(/\s+/),
    ...['-std=c++20', '-fno-rtti', `-isystem${buildTools().eigen}`, '-DEIGEN_NO_IO'],
    ...INCLUDE_FOLDERS.map((folder) => `-I${folder}`),
    ...[`-idirafter${gtestHeaders()}`, '-DEMSCRIPTEN_HAS_UNBOUND_TYPE_NAMES=0'],
    ...['-Wall', '-Wextra', '-Wno-missing-field-initializers'],
    ...ENTRY_POINT_FLAGS,
  ];
}

/**
 * Parsing the standard headers is most of the cost of a file. Gives the flags that skip it, if there is a Clang
 * beside clang-tidy to do it once.
 * @param {string} tidy
 * @param {string[]} flags
 */
function precompiled(tidy, flags) {
  const list = /set\(STANDARD_HEADERS([^)]*)/.exec(
    fs.readFileSync(path.join(root, 'cmake/precompile.cmake'), 'utf8'),
  );
  const header = path.join(root, FOLDER, 'standard.h');
  fs.writeFileSync(header, (list?.[1] ?? '').replace(/\s*(\w+)/g, '#include <$1>\n'));
  const clang = path.join(path.dirname(fs.realpathSync(tidy)), 'clang');
  const options = [
    ...flags,
    '-fpch-instantiate-templates',
    '-x',
    'c++-header',
    header,
    '-o',
    `${header}.pch`,
  ];
  return outputOf(clang, options) === undefined ? [] : ['-include-pch', `${header}.pch`];
}

/**
 * The text of a file and of all the project's headers that it includes.
 * @param {string} file
 */
function textWithHeaders(file) {
  const texts = new Map([[file, '']]);
  for (const name of texts.keys()) {
    const text = fs.readFileSync(path.join(root, name), 'utf8');
    texts.set(name, text);
    for (const [, included = ''] of text.matchAll(/^\s*#\s*include "([^"]+)"/gm)) {
      const found = [path.dirname(name), ...INCLUDE_FOLDERS]
        .map((folder) => path.join(folder, included))
        .find((candidate) => fs.existsSync(path.join(root, candidate)));
      if (found && !texts.has(found)) texts.set(found, '');
    }
  }
  return JSON.stringify([...texts]);
}

/**
 * Checks each file, unless it has passed before with the same headers, settings and tools.
 * @param {string[]} files
 */
export async function clangTidy(files) {
  const tidy = which('clang-tidy-22') ?? path.join(condaPrefix('lint', 'clang-tidy-22'), 'bin/clang-tidy');
  fs.mkdirSync(path.join(root, FOLDER), { recursive: true });
  fs.writeFileSync(path.join(root, FOLDER, 'runner.wasm'), '\0');
  const flags = compilerFlags();
  const settings = [
    outputOf(tidy, ['--version']),
    flags,
    fs.readFileSync(path.join(root, '.clang-tidy')),
  ].join();
  const passes = path.join(cacheFolder, 'tidy-passes');
  fs.mkdirSync(passes, { recursive: true });
  const waiting = files
    .map((file) => ({
      file,
      pass: path.join(
        passes,
        createHash('sha256').update(settings).update(textWithHeaders(file)).digest('hex'),
      ),
    }))
    .filter(({ pass }) => !fs.existsSync(pass));
  if (waiting.length) flags.push(...precompiled(tidy, flags));

  const reports = new Set();
  await onAllCores(waiting, async ({ file, pass }) => {
    const { hasPassed, stdout, stderr } = await outcomeOf(tidy, ['--quiet', file, '--', ...flags]);
    if (hasPassed) return fs.writeFileSync(pass, '');
    // A fault in a header comes back once for each file that includes it.
    for (const report of (stdout || stderr).split(/^(?=\S+: error:)/m)) reports.add(report);
  });
  if (reports.size) throw new Failure([...reports].join(''));
}
