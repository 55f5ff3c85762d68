// The arguments of calls: read from JSON or npz, or made up.
import fs from 'node:fs';
import { text as textOfStream } from 'node:stream/consumers';

import { nest, type Session, type Spec, type TensorLike } from 'reflexarc';

import { type Arguments, type Options, pairOf, UsageError } from './command.js';
import { type Inputs, type Model, type Port, portsOf } from './model.js';
import { readArrays } from './npz.js';
import { countOf, type Flat, rowOf } from './tensors.js';
import { formatShape, someOf, warn } from './text.js';

export const INPUT_OPTIONS: Options = {
  input: {
    short: 'i',
    value: 'FILE',
    help: 'a .json or .npz file, JSON itself, or - for JSON from standard input',
  },
  steps: { help: 'the first axis of each array of the npz counts calls' },
};

export const MADE_UP_OPTIONS: Options = {
  batch: { value: 'N', help: 'the first axis, where it is free, of inputs that are made up; 1 by default' },
  shape: { value: 'NAME=1,576', help: 'the shape of an input that is made up; may be repeated' },
};

/** The calls that were asked for, and whether that was as a list. */
export interface Calls {
  calls: Inputs[];
  isSeries: boolean;
}

/** One map for each step along the first axis. An array of rank 0 holds for every step. */
export function stepsOf(arrays: Map<string, Flat>): Map<string, Flat>[] {
  const ranked = [...arrays].filter(([, { shape }]) => shape.length);
  const count = ranked[0]?.[1].shape[0] ?? 1;
  const odd = ranked.find(([, { shape }]) => shape[0] !== count);
  if (odd) {
    throw new Error(
      `the first axis of each array counts the steps, but "${ranked[0][0]}" has ${count} and "${odd[0]}" has ${odd[1].shape[0]}`,
    );
  }
  const at = (step: number) =>
    [...arrays].map(([name, array]) => [name, array.shape.length ? rowOf(array, step) : array] as const);
  return Array.from({ length: count }, (_, step) => new Map(at(step)));
}

/** Arrays by dotted path, as the model's argument. One that lacks the batch axis goes in flat, which restores it. */
export function argumentOf(model: Model, arrays: Map<string, Flat>): Inputs {
  const ports = portsOf(model, model.inputSpec);
  const leaves = new Map<string, TensorLike>();
  for (const [name, { shape, data }] of arrays) {
    const rank = ports.find((port) => port.name === name)?.shape?.length ?? 1;
    leaves.set(name, shape.length < rank ? data : { shape, data });
  }
  const isNested = ports.some(({ name }) => !Object.hasOwn(model.inputSpec ?? {}, name));
  if (!isNested) return Object.fromEntries(leaves);
  const missing = ports.find(({ name }) => !leaves.has(name));
  if (missing) throw new Error(`there is no array for the input "${missing.name}"`);
  return nest.pack(
    model.inputSpec as Record<string, Spec>,
    ports.map(({ name }) => leaves.get(name)!),
  );
}

/** Takes the NaN and Infinity that Python's `json` writes, and the strings that `toJson` makes of such numbers. */
function parseJson(text: string, label: string): unknown {
  const quoted = text.replace(/"(?:[^"\\]|\\.)*"|NaN|-?Infinity|(?<![\d.])-?\d{16,}(?![\d.eE])/g, (token) =>
    token.startsWith('"') ? token : `"${token}"`,
  );
  const revive = (_: string, value: unknown) => {
    if (typeof value !== 'string') return value;
    return /^-?\d+$/.test(value) ? BigInt(value) : /^(NaN|-?Infinity)$/.test(value) ? Number(value) : value;
  };
  try {
    return JSON.parse(quoted.trim(), revive);
  } catch (error) {
    throw new Error(`${label} is not JSON: ${(error as Error).message}`);
  }
}

async function readJson(source: string): Promise<unknown> {
  if (source === '-') return parseJson(await textOfStream(process.stdin), 'the standard input');
  return /^\s*[[{]/.test(source)
    ? parseJson(source, '--input')
    : parseJson(fs.readFileSync(source, 'utf8'), source);
}

/** Leaves out the other arrays, so that a recording for `check` serves too. */
function inputsAmong(arrays: Map<string, Flat>, model: Model): Map<string, Flat> {
  const names = portsOf(model, model.inputSpec).map(({ name }) => name);
  const unnamed = arrays.get('') ?? arrays.get('arr_0');
  if (unnamed && arrays.size === 1 && names.length === 1) return new Map([[names[0], unnamed]]);
  const others = [...arrays.keys()].filter((name) => !names.includes(name));
  if (others.length === arrays.size) {
    throw new Error(`no array is named as an input (${names.join(', ')}); there are ${someOf(others)}`);
  }
  if (others.length) warn(`leaving out what is not an input: ${someOf(others)}`);
  return new Map([...arrays].filter(([name]) => names.includes(name)));
}

const isObject = (value: unknown) => typeof value === 'object' && value !== null && !Array.isArray(value);

/** Undefined without `--input`. A model with one input also takes it without its name. */
export async function givenCalls(
  session: Session,
  model: Model,
  args: Arguments,
): Promise<Calls | undefined> {
  const source = args.text('input');
  if (source === undefined) return undefined;
  const names = Object.keys(model.inputSpec ?? {});
  if (/^\s*[[{]|^-$|\.json$/i.test(source)) {
    const json = await readJson(source);
    const isSeries = Array.isArray(json) && json.length > 0 && json.every(isObject);
    if (isSeries || isObject(json)) return { calls: [json].flat() as Inputs[], isSeries };
    if (names.length === 1) return { calls: [{ [names[0]]: json as TensorLike }], isSeries };
    throw new Error(
      `the input must be an object with the keys ${names.join(', ')}, or a list of such objects`,
    );
  }
  const arrays = inputsAmong(await readArrays(session, source), model);
  const steps = args.has('steps') ? stepsOf(arrays) : [arrays];
  if (!steps.length) throw new Error(`${source} has no steps`);
  return { calls: steps.map((step) => argumentOf(model, step)), isSeries: args.has('steps') };
}

function shapesOf(args: Arguments, ports: Port[]): Map<string, number[]> {
  const shapes = args.all('shape').map((text): [string, number[]] => {
    const [name, sizes] = pairOf('shape', text);
    if (!/^\d+([,x]\d+)*$/.test(sizes))
      throw new UsageError(`--shape takes sizes such as ${name}=1,576; got "${text}"`);
    if (!ports.some((port) => port.name === name)) {
      throw new UsageError(
        `--shape: the inputs are ${ports.map((port) => port.name).join(', ')}; got "${name}"`,
      );
    }
    return [name, sizes.split(/[,x]/).map(Number)];
  });
  return new Map(shapes);
}

/** The only free size that is safe to guess is the batch, in the first axis. */
function guessShape({ name, shape }: Port, batch: number): number[] {
  const sizes = shape?.map((size, axis) => size ?? (axis === 0 ? batch : null));
  if (sizes?.every((size) => size !== null)) return sizes;
  throw new UsageError(
    `the input "${name}" takes ${formatShape(shape)}; give its sizes with --shape ${name}=..., or its values with --input`,
  );
}

/** Floats are drawn from -1 to 1. Masks allow everything, and other integers are often indices, so they stay small. */
function madeUp({ name, dtype }: Port, shape: number[], random: () => number): TensorLike {
  if (!shape.length && dtype.includes('int')) {
    throw new UsageError(
      `no value of the input "${name}" is a safe guess; give one, as in --input '{"${name}": 1}'`,
    );
  }
  const draw = () => {
    if (/mask/i.test(name)) return 1;
    return dtype.startsWith('float')
      ? 2 * random() - 1
      : Math.floor(random() * (dtype === 'uint8' ? 256 : 2));
  };
  return { shape, data: Array.from({ length: countOf(shape) }, draw) };
}

/** The calls of `--input`, with whatever they lack made up. If anything is, there are at least `count`. */
export async function exampleCalls(
  session: Session,
  model: Model,
  args: Arguments,
  count: number,
): Promise<Inputs[]> {
  const given = (await givenCalls(session, model, args))?.calls ?? [{}];
  const lacking = Object.fromEntries(
    Object.entries(model.inputSpec ?? {}).filter(([key]) => !Object.hasOwn(given[0], key)),
  );
  const ports = portsOf(model, lacking);
  const shapes = shapesOf(args, portsOf(model, model.inputSpec));
  const batch = args.whole('batch', 1) ?? 1;
  // Park and Miller's generator.
  let state = 1 + ((args.whole('seed') ?? 0) % 2147483646);
  const random = () => (state = (state * 48271) % 2147483647) / 2147483647;
  return Array.from({ length: Math.max(given.length, ports.length ? count : 0) }, (_, call) => {
    const leaves = ports.map((port) =>
      madeUp(port, shapes.get(port.name) ?? guessShape(port, batch), random),
    );
    return { ...nest.pack(lacking as Record<string, Spec>, leaves), ...given[call % given.length] };
  });
}
