import { execFile, spawnSync } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('../..', import.meta.url)).replace(/[\\/]$/, '');
export const jobs = Number(process.env.REFLEXARC_JOBS) || os.availableParallelism();

/** A failure that its message explains in full, so it is shown without a stack. */
export class Failure extends Error {}

/**
 * Runs a command from the project's root, showing its output, and throws if it fails.
 * @param {string} command
 * @param {string[]} args
 * @param {import('node:child_process').SpawnSyncOptions} [options]
 */
export function run(command, args, options = {}) {
  const { status, error } = spawnSync(command, args, { cwd: root, stdio: 'inherit', ...options });
  if (status !== 0) throw new Failure(`${path.basename(command)} failed${error ? `: ${error.message}` : ''}`);
}

/**
 * What a command prints, or undefined if it is missing or fails.
 * @param {string} command
 * @param {string[]} args
 * @param {import('node:child_process').SpawnSyncOptions} [options]
 */
export function outputOf(command, args, options = {}) {
  const { status, stdout } = spawnSync(command, args, { cwd: root, ...options, encoding: 'utf8' });
  return status === 0 ? stdout : undefined;
}

/**
 * Runs a command from the project's root without blocking, and keeps what it prints.
 * @param {string} command
 * @param {string[]} args
 * @param {NodeJS.ProcessEnv} [env]
 * @returns {Promise<{ hasPassed: boolean, stdout: string, stderr: string }>}
 */
export function outcomeOf(command, args, env) {
  return new Promise((resolve) => {
    execFile(command, args, { cwd: root, env, maxBuffer: Infinity }, (error, stdout, stderr) =>
      resolve({ hasPassed: !error, stdout, stderr: stderr || (error?.message ?? '') }),
    );
  });
}

/**
 * Does the work for each item, `jobs` at a time.
 * @template T
 * @param {T[]} items
 * @param {(item: T) => Promise<void>} work
 */
export async function onAllCores(items, work) {
  const waiting = items.values();
  const core = async () => {
    for (const item of waiting) await work(item);
  };
  await Promise.all(Array.from({ length: jobs }, core));
}

/**
 * The full path of the first of these programs that is on PATH.
 * @param {...string} names
 */
export function which(...names) {
  const folders = (process.env.PATH ?? '').split(path.delimiter).filter(Boolean);
  return names
    .flatMap((name) => folders.map((folder) => path.join(folder, name)))
    .find((file) => fs.statSync(file, { throwIfNoEntry: false })?.isFile());
}

/**
 * Runs a program that an npm package provides.
 * @param {string} name
 * @param {string[]} args
 */
export function runPackage(name, args) {
  run(process.execPath, [path.join(root, 'node_modules/.bin', name), ...args]);
}

/** @param {() => void | Promise<void>} script */
export async function main(script) {
  try {
    await script();
  } catch (error) {
    console.error(error instanceof Failure ? `\n${error.message}` : error);
    process.exitCode = 1;
  }
}

/**
 * Runs every stage, even after one has failed, and then names those that failed.
 * @param {Record<string, false | (() => void | Promise<void>)>} stages `false` leaves one out
 */
export async function runAll(stages) {
  const failed = [];
  for (const [name, stage] of Object.entries(stages)) {
    if (!stage) continue;
    console.log(`\n== ${name}`);
    try {
      await stage();
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      console.error(error.message);
      failed.push(name);
    }
  }
  if (failed.length) throw new Failure(`Failed: ${failed.join(', ')}`);
}
