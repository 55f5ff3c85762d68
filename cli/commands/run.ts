import fs from 'node:fs';

import { type Command, UsageError } from '../command.js';
import { givenCalls, INPUT_OPTIONS } from '../inputs.js';
import { CALL_OPTIONS, callableOf, leavesOf, loadModel } from '../model.js';
import { npzOf } from '../npz.js';
import { type Flat, nestedOf } from '../tensors.js';
import { formatShape, toJson } from '../text.js';

/** Joins each output of several calls along a new first axis. */
function stack(results: Map<string, Flat>[]): Map<string, Flat> {
  const stacked = [...results[0]].map(([name, first]): [string, Flat] => {
    const data = new (first.data.constructor as new (length: number) => Flat['data'])(
      results.length * first.data.length,
    );
    results.forEach((result, step) => {
      const { shape, data: part } = result.get(name)!;
      if (shape.join() !== first.shape.join()) {
        throw new Error(
          `"${name}" has the shapes ${formatShape(first.shape)} and ${formatShape(shape)}, which one array cannot hold; write JSON`,
        );
      }
      data.set(part as never, step * part.length);
    });
    return [name, { dtype: first.dtype, shape: [results.length, ...first.shape], data }];
  });
  return new Map(stacked);
}

export const run: Command = {
  usage: 'FILE --input FILE [-o FILE]',
  about: 'runs a model on inputs from JSON or npz, and gives its outputs likewise',
  options: {
    ...INPUT_OPTIONS,
    output: { short: 'o', value: 'FILE', help: 'write a .json or .npz file, and not to standard output' },
    ...CALL_OPTIONS,
  },

  async run(session, args) {
    const file = args.text('output');
    if (file !== undefined && !/\.(json|npz)$/i.test(file)) {
      throw new UsageError(`--output takes a .json or .npz file; got "${file}"`);
    }
    const model = await loadModel(session, args);
    if (Object.keys(model.inputSpec ?? {}).length) args.required('input');
    const { calls, isSeries } = (await givenCalls(session, model, args)) ?? { calls: [{}], isSeries: false };
    const act = callableOf(session, model, args);
    const results = calls.map((inputs) => leavesOf(act(inputs)));

    const plain = () => {
      const objects = results.map((result) =>
        Object.fromEntries([...result].map(([name, value]) => [name, nestedOf(value)])),
      );
      return isSeries ? objects : objects[0];
    };
    if (file === undefined) {
      const facts = plain();
      return { facts, text: toJson(facts) };
    }
    fs.writeFileSync(
      file,
      /\.npz$/i.test(file) ? npzOf(isSeries ? stack(results) : results[0]) : `${toJson(plain())}\n`,
    );
    const outputs = [...results[0].keys()];
    return { facts: { file, calls: calls.length, outputs }, text: `Wrote ${outputs.join(', ')} to ${file}` };
  },
};
