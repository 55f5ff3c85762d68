#!/usr/bin/env node
import fs from 'node:fs';

import { createSession, ReflexarcError } from 'reflexarc';

import { Arguments, type Command, type Options, UsageError } from './command.js';
import { bench } from './commands/bench.js';
import { check } from './commands/check.js';
import { compile } from './commands/compile.js';
import { inspect } from './commands/inspect.js';
import { run } from './commands/run.js';
import { LOAD_OPTIONS } from './model.js';
import { columns, printable, toJson, warn } from './text.js';

const COMMANDS = new Map<string, Command>(Object.entries({ inspect, run, check, compile, bench }));

const EXIT = { done: 0, differs: 1, usage: 2, failed: 3 };

const COMMON_OPTIONS: Options = {
  seed: { value: 'N', help: 'for sampled actions and made-up inputs; 0 by default' },
  deterministic: { help: 'compute the same bits on every machine' },
  threads: { value: 'N', help: 'share large steps among this many threads' },
  json: { help: 'print the result, or the error, as JSON' },
  help: { short: 'h', help: 'print this' },
};

function optionLines(options: Options): string {
  const rows = Object.entries(options).map(([name, { short, value, help }]) => [
    [short && `-${short},`, `--${name}`, value].filter(Boolean).join(' '),
    help,
  ]);
  return columns(rows, '  ');
}

function overview(): string {
  const rows = [...COMMANDS].map(([name, { about }]) => [name, about]);
  return `Usage: reflexarc COMMAND FILE [OPTION...]

${columns(rows, '  ')}

FILE is a path or URL of any model that session.load opens. "reflexarc COMMAND --help" lists the options.
Exit codes: 0 done; 1 check found a difference; 2 a wrong command line; 3 a file could not be read, run or written.`;
}

function helpOn(name: string, { usage, about, options }: Command): string {
  const groups = { Options: options, 'Loading the model': LOAD_OPTIONS, 'Every command': COMMON_OPTIONS };
  const lists = Object.entries(groups).filter(([, group]) => Object.keys(group).length);
  const described = lists.map(([title, group]) => `${title}:\n${optionLines(group)}`);
  return [`Usage: reflexarc ${name} ${usage}`, `It ${about}.`, ...described].join('\n\n');
}

function version(): string {
  const manifest = fs.readFileSync(new URL('../package.json', import.meta.url), 'utf8');
  return (JSON.parse(manifest) as { version: string }).version;
}

/** Gives what to print, and the exit code. */
async function perform([name, ...words]: string[]): Promise<[string, number]> {
  if (name === '--version' || name === '-v') return [version(), EXIT.done];
  if (name === 'help' && words.length) return perform([words[0], '--help']);
  if (['help', '--help', '-h'].includes(name)) return [overview(), EXIT.done];
  const command = COMMANDS.get(name);
  if (!command) throw new UsageError(name ? `"${name}" is not a command` : 'name a command');

  const args = new Arguments(words, { ...command.options, ...LOAD_OPTIONS, ...COMMON_OPTIONS });
  if (args.has('help')) return [helpOn(name, command), EXIT.done];
  if (args.files.length !== 1) throw new UsageError(`${name} takes one FILE; got ${args.files.length}`);
  const session = await createSession({
    seed: args.whole('seed') ?? 0,
    threads: args.whole('threads', 1),
    deterministic: args.has('deterministic'),
  });
  try {
    const { facts, text, differs } = await command.run(session, args);
    return [args.has('json') ? toJson(facts) : text, differs ? EXIT.differs : EXIT.done];
  } finally {
    session.close();
  }
}

function complain(error: Error, words: string[]): number {
  const isUsage = error instanceof UsageError;
  const code = error instanceof ReflexarcError ? error.code : isUsage ? 'usage' : 'failed';
  const advice = COMMANDS.has(words[0]) ? `See "reflexarc ${words[0]} --help".` : `\n${overview()}`;
  if (words.includes('--json')) console.log(printable(toJson({ error: { code, message: error.message } })));
  else warn(isUsage ? `${error.message}\n${advice}` : error.message);
  return isUsage ? EXIT.usage : EXIT.failed;
}

const words = process.argv.slice(2);
try {
  const [text, exitCode] = await perform(words);
  console.log(printable(text));
  process.exitCode = exitCode;
} catch (error) {
  process.exitCode = complain(error as Error, words);
}
