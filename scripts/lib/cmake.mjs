import fs from 'node:fs';
import path from 'node:path';

import { jobs, root, run, which } from './shell.mjs';
import { buildTools, emscripten, nativeOptions } from './toolchain.mjs';

/** With these, checkouts in different folders share their compiled objects. */
const CCACHE_SETTINGS = {
  CCACHE_BASEDIR: root,
  CCACHE_NOHASHDIR: '1',
  CCACHE_DEPEND: '1',
  CCACHE_PCH_EXTSUM: '1',
  CCACHE_SLOPPINESS: 'pch_defines,time_macros,include_file_mtime,include_file_ctime',
};

/** @typedef {'wasm' | 'release' | 'native' | 'fuzz'} Kind */

/**
 * Configures build/KIND, unless that is done already with the same tools.
 * @param {Kind} kind
 */
export function configure(kind) {
  const { cmake, generator, eigen } = buildTools();
  const wasm = kind === 'wasm' || kind === 'release' ? emscripten() : undefined;
  const ccache = which('ccache');
  const folder = path.join(root, 'build', kind);
  const env = {
    ...process.env,
    ...CCACHE_SETTINGS,
    ...(wasm && { CCACHE_COMPILERTYPE: 'clang', ...wasm.env }),
  };
  const command = [
    ...(wasm ? [path.join(wasm.bin, 'emcmake')] : []),
    ...[cmake, '-S', root, '-B', folder, ...generator, '--log-level=WARNING', `-DEIGEN_INCLUDE_DIR=${eigen}`],
    ...(ccache ? [`-DCMAKE_CXX_COMPILER_LAUNCHER=${ccache}`] : []),
    ...(kind === 'release' ? ['-DREFLEXARC_RELEASE=ON'] : []),
    ...(kind === 'fuzz' ? ['-DREFLEXARC_FUZZ=ON'] : []),
  ];
  const stamp = path.join(folder, 'configured-with.txt');
  if (!fs.existsSync(stamp) || fs.readFileSync(stamp, 'utf8') !== command.join('\n')) {
    fs.rmSync(folder, { recursive: true, force: true });
    const [program = cmake, ...args] = command;
    run(program, [...args, ...(wasm ? [] : nativeOptions())], { env });
    fs.writeFileSync(stamp, command.join('\n'));
  }
  return { cmake, folder, env };
}

/**
 * Builds these CMake targets, and gives the folder that holds them.
 * @param {Kind} kind
 * @param {string[]} targets
 */
export function buildTargets(kind, targets) {
  const { cmake, folder, env } = configure(kind);
  // One run then shows the errors of every file.
  const keepGoing = fs.existsSync(path.join(folder, 'build.ninja')) ? ['--', '-k', '0'] : [];
  run(cmake, ['--build', folder, '--parallel', String(jobs), '--target', ...targets, ...keepGoing], { env });
  return folder;
}

/**
 * Compiles these source files and links nothing. Needs Ninja.
 * @param {Kind} kind
 * @param {string[]} files
 */
export function compileFiles(kind, files) {
  buildTargets(kind, ['build.ninja']);
  // To Ninja, `file^` is the first thing that is built from `file`.
  buildTargets(
    kind,
    files.map((file) => `${path.resolve(file)}^`),
  );
}
