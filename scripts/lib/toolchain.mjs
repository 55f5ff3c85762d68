import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';

import { Failure, outputOf, run, which } from './shell.mjs';

const cacheHome = process.env.XDG_CACHE_HOME || path.join(os.homedir(), '.cache');
export const cacheFolder = process.env.REFLEXARC_CACHE || path.join(cacheHome, 'reflexarc');
const home = path.join(cacheFolder, 'toolchain-1');

/** The conda-forge packages of each folder under `home`. A folder is installed only when it is needed. */
const PREFIXES = {
  main: ['emscripten=4.0.9', 'eigen=5.0.1', 'cmake', 'ninja'],
  // That Emscripten package pins binaryen 117, which lacks options that its own optimising link passes.
  binaryen: ['binaryen=121'],
  // For those who bring their own Emscripten.
  support: ['eigen=5.0.1', 'cmake', 'ninja'],
  gtest: ['gtest'],
  lint: ['clang-tools=22', 'clang=22'],
  format: ['clang-format=14'],
};

const condaProgram = () =>
  which('micromamba', 'mamba', 'conda') ?? process.env.MAMBA_EXE ?? process.env.CONDA_EXE;

/** @param {keyof typeof PREFIXES} name */
function installed(name) {
  const prefix = path.join(home, name);
  return fs.existsSync(path.join(prefix, 'conda-meta')) && !fs.existsSync(`${prefix}.unfinished`)
    ? prefix
    : undefined;
}

/**
 * The folder that holds these packages, installed now if need be.
 * @param {keyof typeof PREFIXES} name
 * @param {string} alternative what to install by hand instead
 */
export function condaPrefix(name, alternative) {
  const prefix = path.join(home, name);
  if (installed(name)) return prefix;
  const conda = condaProgram();
  if (!conda) {
    throw new Failure(
      `reflexarc needs tools that are not installed. Install either\n` +
        `  - micromamba, mamba or conda (https://mamba.readthedocs.io), and this command fetches the rest; or\n` +
        `  - ${alternative}.\nThen run the command again.`,
    );
  }
  console.log(`Installing ${PREFIXES[name].join(', ')} from conda-forge into ${prefix}`);
  fs.rmSync(prefix, { recursive: true, force: true });
  fs.mkdirSync(home, { recursive: true });
  fs.writeFileSync(`${prefix}.unfinished`, '');
  run(conda, [
    'create',
    '-y',
    '-q',
    '-p',
    prefix,
    '--override-channels',
    '-c',
    'conda-forge',
    ...PREFIXES[name],
  ]);
  fs.rmSync(`${prefix}.unfinished`);
  return prefix;
}

const OWN_TOOLS =
  'Emscripten 4 or newer (https://emscripten.org) on PATH, CMake 3.22 or newer, Ninja and Eigen 3.4 or newer';

function ownEmscripten() {
  const emcc = which('emcc');
  const major = emcc && outputOf(emcc, ['--version'])?.match(/ (\d+)\.\d+\.\d+/)?.[1];
  return emcc && Number(major) >= 4 ? path.dirname(emcc) : undefined;
}

/** @param {(string | undefined)[]} prefixes */
function findEigen(prefixes) {
  return [
    process.env.EIGEN_INCLUDE_DIR,
    ...prefixes.map((prefix) => prefix && path.join(prefix, 'include/eigen3')),
  ].find((folder) => folder && fs.existsSync(path.join(folder, 'Eigen/Core')));
}

/** @typedef {{ cmake: string, generator: string[], eigen: string }} BuildTools */

/**
 * @param {string} prefix
 * @returns {BuildTools}
 */
function toolsIn(prefix) {
  return {
    cmake: path.join(prefix, 'bin/cmake'),
    generator: ['-GNinja', `-DCMAKE_MAKE_PROGRAM=${path.join(prefix, 'bin/ninja')}`],
    eigen: path.join(prefix, 'include/eigen3'),
  };
}

/** @returns {BuildTools} CMake, a generator and Eigen. */
export function buildTools() {
  if (!ownEmscripten()) return toolsIn(condaPrefix('main', OWN_TOOLS));
  const cmake = which('cmake');
  const eigen = findEigen([process.env.CONDA_PREFIX, '/opt/homebrew', '/usr/local', '/usr']);
  if (cmake && eigen) return { cmake, eigen, generator: which('ninja') ? ['-GNinja'] : [] };
  const missing = 'CMake 3.22 or newer and Eigen 3.4 or newer (EIGEN_INCLUDE_DIR names its folder)';
  return toolsIn(installed('main') ?? condaPrefix('support', missing));
}

/**
 * The optimiser that an Emscripten uses.
 * @param {{ bin: string, env: NodeJS.ProcessEnv }} [tools]
 */
export function wasmOpt({ bin, env } = emscripten()) {
  const folder = outputOf(path.join(bin, 'em-config'), ['BINARYEN_ROOT'], {
    env: { ...process.env, ...env },
  });
  return path.join(folder?.trim() ?? '', 'bin/wasm-opt');
}

/** @param {string} bin the folder of Emscripten's programs */
function hasOldBinaryen(bin) {
  return Number(outputOf(wasmOpt({ bin, env: {} }), ['--version'])?.match(/\d+/)?.[0]) < 121;
}

/** The folder of Emscripten's programs, and the environment that they need. */
export function emscripten() {
  const binaryen = () => ({
    EM_BINARYEN_ROOT: condaPrefix('binaryen', 'binaryen 121 or newer (EM_BINARYEN_ROOT names its folder)'),
  });
  const own = ownEmscripten();
  if (own) return { bin: own, env: hasOldBinaryen(own) ? binaryen() : {} };
  const bin = path.join(condaPrefix('main', OWN_TOOLS), 'bin');
  // Settings that are meant for an older Emscripten must not reach this one.
  const cleared = { EM_CONFIG: undefined, EM_CACHE: undefined };
  return { bin, env: { ...cleared, ...binaryen(), PATH: `${bin}${path.delimiter}${process.env.PATH}` } };
}

const PROBE = `#include <bit>
#include <span>
int main() { int zero[1] = {}; return std::bit_cast<int>(std::span(zero)[0]); }`;

/**
 * Whether a C++20 program builds and runs with these options.
 * @param {string} compiler
 * @param {string[]} options
 * @param {string} [program]
 */
function works(compiler, options, program = PROBE) {
  const cwd = fs.mkdtempSync(path.join(os.tmpdir(), 'reflexarc-'));
  fs.writeFileSync(path.join(cwd, 'probe.cpp'), program);
  const built =
    outputOf(compiler, ['-std=c++20', 'probe.cpp', '-o', 'probe', ...options], { cwd }) !== undefined;
  const ran = built && outputOf(path.join(cwd, 'probe'), []) !== undefined;
  fs.rmSync(cwd, { recursive: true });
  return ran;
}

/** The CMake options that choose a compiler and GoogleTest for the native tests. */
export function nativeOptions() {
  const pinned = installed('main');
  const compilers = [
    process.env.CXX,
    which('clang++'),
    which('g++'),
    pinned && path.join(pinned, 'bin/clang++'),
  ].filter((compiler) => typeof compiler === 'string');
  const sanitizing = compilers.find((compiler) => works(compiler, ['-fsanitize=address,undefined']));
  const compiler = sanitizing ?? compilers.find((candidate) => works(candidate, []));
  if (!compiler)
    throw new Failure('The native tests need a C++20 compiler: install Clang 14 or GCC 12, or newer.');
  if (!sanitizing) {
    const problem = 'No compiler here can run AddressSanitizer and UBSan';
    if (process.env.CI) throw new Failure(`${problem}.`);
    console.warn(`${problem}: the native tests run without them.`);
  }
  const options = [`-DCMAKE_CXX_COMPILER=${compiler}`, `-DREFLEXARC_SANITIZE=${sanitizing ? 'ON' : 'OFF'}`];
  if (!works(compiler, ['-lgtest'], '#include <gtest/gtest_prod.h>\nint main() {}')) {
    const gtest = condaPrefix('gtest', 'GoogleTest (libgtest-dev, or googletest in Homebrew)');
    // It needs the C++ library beside it, which may be newer than the system's.
    options.push(`-DGTest_ROOT=${gtest}`, `-DCMAKE_EXE_LINKER_FLAGS=-L"${gtest}/lib"`);
  }
  return options;
}
