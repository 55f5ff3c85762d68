import { parseArgs } from 'node:util';

import type { Session } from 'reflexarc';

/** The command line is wrong, as opposed to a file that it names. */
export class UsageError extends Error {}

export interface Option {
  /** What follows it, as the help names that. A switch has none. */
  value?: string;
  short?: string;
  help: string;
}

export type Options = Record<string, Option>;

/** What was typed after a command's name. */
export class Arguments {
  readonly files: string[];
  private readonly values: Record<string, unknown>;

  constructor(words: string[], options: Options) {
    const parsed = Object.entries(options).map(([name, { value, short }]) => {
      const type = value ? 'string' : 'boolean';
      return [name, { type, multiple: true, ...(short && { short }) }] as const;
    });
    try {
      const { values, positionals } = parseArgs({
        args: words,
        options: Object.fromEntries(parsed),
        allowPositionals: true,
      });
      [this.values, this.files] = [values, positionals];
    } catch (error) {
      // The rest is advice on file names that start with a dash.
      throw new UsageError((error as Error).message.replace(/\. To specify[^]*/, ''));
    }
  }

  has(name: string): boolean {
    return name in this.values;
  }

  /** Every value of an option that may be repeated. */
  all(name: string): string[] {
    return (this.values[name] as string[] | undefined) ?? [];
  }

  text(name: string): string | undefined {
    if (this.all(name).length > 1) throw new UsageError(`--${name} is given more than once`);
    return this.all(name)[0];
  }

  required(name: string): string {
    const text = this.text(name);
    if (!text) throw new UsageError(`--${name} is needed`);
    return text;
  }

  /** The items of an option that may be repeated, or hold a list with commas; undefined if there are none. */
  list(name: string): string[] | undefined {
    return this.has(name) ? this.all(name).flatMap((text) => text.split(',')) : undefined;
  }

  number(name: string): number | undefined {
    const text = this.text(name);
    if (text === undefined) return undefined;
    if (text.trim() && Number(text) >= 0 && Number.isFinite(Number(text))) return Number(text);
    throw new UsageError(`--${name} takes a number, 0 or more; got "${text}"`);
  }

  whole(name: string, least = 0): number | undefined {
    const number = this.number(name);
    if (number === undefined || (Number.isSafeInteger(number) && number >= least)) return number;
    throw new UsageError(`--${name} takes a whole number, ${least} or more; got ${number}`);
  }

  json(name: string): unknown {
    const text = this.text(name);
    try {
      return text === undefined ? undefined : JSON.parse(text);
    } catch (error) {
      throw new UsageError(`--${name} takes JSON: ${(error as Error).message}`);
    }
  }

  choice<const T extends string>(name: string, choices: readonly T[]): T | undefined {
    const text = this.text(name);
    if (text === undefined || choices.includes(text as T)) return text as T | undefined;
    throw new UsageError(`--${name} takes ${choices.join(' or ')}; got "${text}"`);
  }
}

/** Splits `NAME=VALUE`. */
export function pairOf(option: string, text: string): [string, string] {
  const at = text.lastIndexOf('=');
  if (at < 1) throw new UsageError(`--${option} takes NAME=VALUE; got "${text}"`);
  return [text.slice(0, at), text.slice(at + 1)];
}

export interface Outcome {
  /** What `--json` prints. */
  facts: unknown;
  text: string;
  /** `check` found a difference. */
  differs?: boolean;
}

export interface Command {
  /** What follows the command's name. */
  usage: string;
  about: string;
  options: Options;
  run(session: Session, args: Arguments): Promise<Outcome>;
}
