import type { Session } from 'reflexarc';

import type { Arguments, Command } from '../command.js';
import { compare, type Comparison, haveSameShape, type Tolerance } from '../compare.js';
import { readArrays } from '../npz.js';
import { type Moment, Replay } from '../replay.js';
import type { Flat } from '../tensors.js';
import { columns, counted, formatShape, rounded, someOf } from '../text.js';

/** A value whose elements differ, or whose shape does. */
type Difference = { name: string; shape: readonly number[] } & (
  Required<Comparison> | { expectedShape: readonly number[] }
);

interface Finding {
  step: number;
  /** The first of the step's differences, in the order of the recording. */
  first: Difference;
  /** The value before it, which agrees. */
  after: string | null;
  outputs: Difference[];
}

function differenceOf(
  name: string,
  got: Flat,
  expected: Flat,
  tolerance: Tolerance,
): [Difference | undefined, number] {
  const { shape } = got;
  if (!haveSameShape(got, expected)) return [{ name, shape, expectedShape: expected.shape }, Infinity];
  const { worst, ...comparison } = compare(got, expected, tolerance);
  return [worst && { name, shape, ...comparison, worst }, comparison.largestError];
}

function describe(difference: Difference): string {
  if ('expectedShape' in difference) {
    return `has the shape ${formatShape(difference.shape)}, and Python's has ${formatShape(difference.expectedShape)}`;
  }
  const { wrong, count, worst } = difference;
  return `${wrong} of ${counted(count, 'element')}; at ${formatShape(worst.at)} it is ${worst.got}, and Python has ${worst.expected}`;
}

function report({ step, first, after, outputs }: Finding, steps: number, hasInner: boolean): string {
  const rows = [
    ['first value', first.name, describe(first)],
    ...(after === null ? [] : [['agrees before it', after]]),
    ...outputs
      .filter((output) => output !== first)
      .map((output) => ['output', output.name, describe(output)]),
  ];
  return [
    `Step ${step} of ${steps}, counting from 0, is the first that differs.`,
    columns(rows, '  '),
    ...(outputs.length ? [] : ['No recorded output differs at this step.']),
    ...(hasInner ? [] : ['The recording has no inner values, which would show where it begins.']),
  ].join('\n');
}

/** Stops at the first step with a difference. Gives the largest error of each value up to there. */
function search(moments: Iterable<Moment>, outputNames: string[], tolerance: Tolerance) {
  const errors = new Map<string, number>();
  for (const { step, values } of moments) {
    const differences = values.map(({ name, got, expected }) => {
      const [difference, error] = differenceOf(name, got, expected, tolerance);
      errors.set(name, Math.max(errors.get(name) ?? 0, error));
      return difference;
    });
    const at = differences.findIndex(Boolean);
    if (at < 0) continue;
    const outputs = differences.filter(
      (one): one is Difference => one !== undefined && outputNames.includes(one.name),
    );
    const finding: Finding = { step, first: differences[at]!, after: values[at - 1]?.name ?? null, outputs };
    return { errors, finding };
  }
  return { errors };
}

export const check: Command = {
  usage: 'FILE --against reference.npz',
  about: 'replays what Python recorded, and names the first step and value that differ',
  options: {
    against: {
      value: 'FILE',
      help: 'an npz of inputs, outputs and inner values by name; the first axis counts steps',
    },
    atol: { value: 'N', help: 'the absolute tolerance, of integers too; 1e-4 by default' },
    rtol: { value: 'N', help: 'the relative tolerance of floats; 1e-4 by default' },
    skip: { value: 'NAMES', help: 'arrays of the recording to leave out, such as sampled actions' },
  },

  async run(session: Session, args: Arguments) {
    const tolerance = { atol: args.number('atol') ?? 1e-4, rtol: args.number('rtol') ?? 1e-4 };
    const recording = await readArrays(session, args.required('against'));
    for (const name of args.list('skip') ?? []) recording.delete(name);
    const replay = await Replay.of(session, args, recording);
    const { errors, finding } = search(replay.moments(), replay.outputs, tolerance);

    const steps = replay.steps.length;
    const [worstName, largest] = [...errors].reduce((worst, error) => (error[1] > worst[1] ? error : worst));
    const compared = `${counted(replay.outputs.length, 'output')} and ${counted(replay.inner.length, 'inner value')}`;
    const verdict = finding
      ? report(finding, steps, replay.inner.length > 0)
      : `${compared} agree over ${counted(steps, 'step')}. The largest error is ${rounded(largest)}${largest ? `, in ${worstName}` : ''}.`;
    const carried = Object.entries(replay.state).map(([input, output]) => `${output} feeds ${input}`);
    return {
      facts: {
        agrees: !finding,
        steps,
        ...tolerance,
        state: replay.state,
        leftOut: replay.leftOut,
        ...finding,
        largestErrors: Object.fromEntries(errors),
      },
      text: [
        ...(carried.length ? [`State: ${carried.join(', ')}.`] : []),
        ...(replay.leftOut.length ? [`Not in the model, and so left out: ${someOf(replay.leftOut)}.`] : []),
        verdict,
      ].join('\n'),
      differs: Boolean(finding),
    };
  },
};
