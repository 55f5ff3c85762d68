import type { Profile } from 'reflexarc';

import type { Command } from '../command.js';
import { exampleCalls, INPUT_OPTIONS, MADE_UP_OPTIONS } from '../inputs.js';
import { CALL_OPTIONS, callableOf, loadModel } from '../model.js';
import { columns, counted, formatShape, rounded } from '../text.js';

const STEPS_SHOWN = 15;

function millisecondsOf(work: () => unknown): number {
  const start = performance.now();
  work();
  return performance.now() - start;
}

/** The microseconds of a call in each round, sorted. A round has enough calls that the clock's own cost is lost. */
function timeRounds(call: () => unknown, seconds: number): number[] {
  let rounds: number[] = [];
  const end = performance.now() + 1000 * seconds;
  for (let calls = 1; rounds.length < 3 || performance.now() < end;) {
    const ms = millisecondsOf(() => {
      for (let i = 0; i < calls; i++) call();
    });
    // Shorter rounds that seemed long enough had only been interrupted.
    if (ms < 0.5) [calls, rounds] = [2 * calls, []];
    else rounds.push((1000 * ms) / calls);
  }
  return rounds.sort((a, b) => a - b);
}

/** Slowest first, with each one's place in the plan. */
function sharesOf({ steps }: Profile) {
  const total = steps.reduce((sum, { ms }) => sum + ms, 0) || 1;
  return steps
    .map(({ name, shape, ms }, step) => ({ step, name, shape, share: ms / total }))
    .sort((a, b) => b.share - a.share);
}

const formatTime = (micros: number) =>
  micros < 1000 ? `${rounded(micros)} µs` : `${rounded(micros / 1000)} ms`;
const formatShare = (share: number) => `${(100 * share).toFixed(1)}%`.padStart(6);

export const bench: Command = {
  usage: 'FILE',
  about: 'times a call on this machine, and shows where the time goes',
  options: {
    seconds: { value: 'N', help: 'how long to time; 1 by default' },
    ...MADE_UP_OPTIONS,
    ...INPUT_OPTIONS,
    ...CALL_OPTIONS,
  },

  async run(session, args) {
    const seconds = args.number('seconds') ?? 1;
    const started = performance.now();
    const model = await loadModel(session, args);
    const loadMs = performance.now() - started;
    const [inputs] = await exampleCalls(session, model, args, 1);

    const act = callableOf(session, model, args);
    const firstCallMs = millisecondsOf(() => act(inputs));
    // The engine optimises the code while it runs.
    timeRounds(() => act(inputs), 0.3 * seconds);
    const rounds = timeRounds(() => act(inputs), seconds);
    const [fastest, median, slow] = [0, 0.5, 0.95].map((part) => rounds[Math.floor(part * rounds.length)]);
    const profiled = callableOf(session, model, args, { profile: true });
    timeRounds(() => profiled(inputs), 0.3 * seconds);
    const steps = sharesOf(profiled.profile as Profile);

    const rest = steps.slice(STEPS_SHOWN);
    const times = [
      [
        'a call',
        `${formatTime(median)} (the median; fastest ${formatTime(fastest)}, 95th percentile ${formatTime(slow)})`,
      ],
      ['the first call', formatTime(1000 * firstCallMs)],
      ['loading', formatTime(1000 * loadMs)],
    ];
    const shares = [
      [' share', 'step', 'does', 'gives'],
      ...steps
        .slice(0, STEPS_SHOWN)
        .map(({ step, name, shape, share }) => [formatShare(share), String(step), name, formatShape(shape)]),
      ...(rest.length
        ? [
            [
              formatShare(rest.reduce((sum, { share }) => sum + share, 0)),
              '',
              counted(rest.length, 'other step'),
            ],
          ]
        : []),
    ];
    return {
      facts: { microseconds: { median, fastest, percentile95: slow }, firstCallMs, loadMs, steps },
      text: `${columns(times)}\n\n${columns(shares)}`,
    };
  },
};
