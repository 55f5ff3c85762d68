import fs from 'node:fs';
import zlib from 'node:zlib';

import { load } from 'reflexarc/run';

import { type Command, UsageError } from '../command.js';
import { compare } from '../compare.js';
import { DECLARATIONS_MARK, declarationsOf } from '../declarations.js';
import { exampleCalls, INPUT_OPTIONS, MADE_UP_OPTIONS } from '../inputs.js';
import { CALL_OPTIONS, callableOf, type Inputs, leavesOf, loadModel } from '../model.js';
import { columns, counted, rounded } from '../text.js';

const MADE_UP_CALLS = 32;

interface Loss {
  name: string;
  isFloat: boolean;
  largestError: number;
  /** The largest size of a value with float32 weights, to judge the error by. */
  largestValue: number;
  changed: number;
  count: number;
}

/** What smaller weights do to each output. Both files draw the same random numbers. */
async function lossesOf(exactFile: BufferSource, smallFile: BufferSource, calls: Inputs[]): Promise<Loss[]> {
  const [exact, small] = await Promise.all([exactFile, smallFile].map((file) => load(file, { seed: 0 })));
  const losses = new Map<string, Loss>();
  for (const inputs of calls) {
    const results = leavesOf(small(inputs));
    for (const [name, expected] of leavesOf(exact(inputs))) {
      const isFloat = expected.dtype.startsWith('float');
      const loss = losses.get(name) ?? {
        name,
        isFloat,
        largestError: 0,
        largestValue: 0,
        changed: 0,
        count: 0,
      };
      const { largestError, wrong, count } = compare(results.get(name)!, expected, { atol: 0, rtol: 0 });
      loss.largestError = Math.max(loss.largestError, largestError);
      for (const value of expected.data)
        loss.largestValue = Math.max(loss.largestValue, Math.abs(Number(value)));
      loss.changed += wrong;
      loss.count += count;
      losses.set(name, loss);
    }
  }
  return [...losses.values()];
}

function describeLoss({ name, isFloat, largestError, largestValue, changed, count }: Loss): string[] {
  const float = `at most ${rounded(largestError)}, in values of up to ${rounded(largestValue)}`;
  return [name, isFloat ? float : `${changed} of ${counted(count, 'value')} changed`];
}

const sizeOf = (bytes: Uint8Array) => ({
  bytes: bytes.length,
  gzipped: zlib.gzipSync(bytes, { level: 9 }).length,
});
const kilobytes = (bytes: number) => `${(bytes / 1000).toFixed(1)} KB`;

export const compile: Command = {
  usage: 'FILE -o policy.wasm',
  about: 'writes a model as one small WebAssembly file for reflexarc/run, with its type declarations',
  options: {
    output: { short: 'o', value: 'FILE', help: 'the .wasm file; a .d.ts file goes beside it' },
    weights: { value: 'TYPE', help: 'float32 (the default), float16 or int8' },
    ...MADE_UP_OPTIONS,
    ...INPUT_OPTIONS,
    ...CALL_OPTIONS,
  },

  async run(session, args) {
    const file = args.required('output');
    if (!file.endsWith('.wasm')) throw new UsageError(`--output takes a .wasm file; got "${file}"`);
    const weights = args.choice('weights', ['float32', 'float16', 'int8']) ?? 'float32';
    const types = file.replace(/\.wasm$/, '.d.ts');
    if (fs.existsSync(types) && !fs.readFileSync(types, 'utf8').startsWith(DECLARATIONS_MARK)) {
      throw new Error(`${types} is in the way, and this command did not write it`);
    }

    const model = await loadModel(session, args);
    const act = callableOf(session, model, args);
    const examples = await exampleCalls(session, model, args, MADE_UP_CALLS);
    const exact = await session.compile(act, { examples });
    const bytes = weights === 'float32' ? exact : await session.compile(act, { examples, weights });
    const errors = bytes === exact ? [] : await lossesOf(exact, bytes, examples);
    const declarations = declarationsOf(act, act(examples[0]));
    fs.writeFileSync(file, bytes);
    fs.writeFileSync(types, declarations);

    const [size, loader] = [bytes, fs.readFileSync(new URL('run.js', import.meta.url))].map(sizeOf);
    const rows = [
      [file, kilobytes(size.bytes), `${kilobytes(size.gzipped)} gzipped`],
      ['reflexarc/run', kilobytes(loader.bytes), `${kilobytes(loader.gzipped)} gzipped`],
      [types],
    ];
    const calls = counted(examples.length, args.has('input') ? 'call' : 'made-up call');
    const saving = `With float32 weights it would be ${kilobytes(exact.length)}. The error from ${weights}, over ${calls}:`;
    return {
      facts: { file, types, weights, ...size, loader, calls: examples.length, errors },
      text:
        columns(rows) + (errors.length ? `\n\n${saving}\n${columns(errors.map(describeLoss), '  ')}` : ''),
    };
  },
};
