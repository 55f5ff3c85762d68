import type { Session } from 'reflexarc';

import type { Arguments } from './command.js';
import { argumentOf, stepsOf } from './inputs.js';
import { type Act, callableOf, leavesOf, loadModel, loadOptionsOf, type Model, portsOf } from './model.js';
import type { Flat } from './tensors.js';

/** Stable-Baselines3's name for the flags that clear an agent's state before a step. */
const EPISODE_START = 'episode_start';

export interface Moment {
  step: number;
  /** In the order of the recording. */
  values: { name: string; got: Flat; expected: Flat }[];
}

interface Runner {
  model: Model;
  act: Act;
}

type Pairs = Readonly<Record<string, string>>;

const namesOf = (model: Model, specs: unknown) => portsOf(model, specs).map(({ name }) => name);

/** Frameworks make up the name of a lone input, so the first array stands for it. */
function withLoneInputNamed(arrays: Map<string, Flat>, model: Model): Map<string, Flat> {
  const [input, ...others] = namesOf(model, model.inputSpec);
  const [first] = arrays.keys();
  if (!input || others.length || arrays.has(input) || namesOf(model, model.outputSpec).includes(first))
    return arrays;
  return new Map([...arrays].map(([name, array]) => [name === first ? input : name, array]));
}

/** A model, run on the inputs of a recording. */
export class Replay {
  private constructor(
    readonly steps: Map<string, Flat>[],
    /** The pairs that are carried from step to step. */
    readonly state: Pairs,
    /** The recorded values that are outputs, and those that lie inside. */
    readonly outputs: string[],
    readonly inner: string[],
    /** Those that the model does not have. */
    readonly leftOut: string[],
    /** Giving inner values keeps steps from being fused, so outputs come from the model as it is really run. */
    private readonly runners: Runner[],
  ) {}

  static async of(session: Session, args: Arguments, arrays: Map<string, Flat>): Promise<Replay> {
    const plain = await loadModel(session, args, { state: undefined });
    const recording = withLoneInputNamed(arrays, plain);
    const asked = loadOptionsOf(args).state;
    const likely = Object.entries(plain.origin?.likelyState ?? {});
    // State that the recording does not feed has to be carried.
    const state =
      typeof asked === 'object'
        ? asked
        : Object.fromEntries(likely.filter(([input]) => asked || !recording.has(input)));
    const carried = Object.keys(state).length ? state : undefined;
    const model = carried ? await loadModel(session, args, { state: carried }) : plain;

    const [inputs, results] = [namesOf(plain, plain.inputSpec), namesOf(plain, plain.outputSpec)];
    const compared = [...recording.keys()].filter((name) => !inputs.includes(name) && name !== EPISODE_START);
    if (!compared.length)
      throw new Error(`the recording has nothing to compare; the outputs are ${results.join(', ')}`);
    const outputs = compared.filter((name) => results.includes(name));
    const runners = [{ model, act: callableOf(session, model, args) }];
    let inner = compared.filter((name) => !results.includes(name));
    // A layer that does nothing may leave no trace in the file, so a recorded value may have no twin.
    while (inner.length && runners.length === 1) {
      try {
        const wanted = [...new Set([...namesOf(model, model.outputSpec), ...inner])];
        const opened = await loadModel(session, args, { state: carried, outputs: wanted });
        runners.unshift({ model: opened, act: callableOf(session, opened, args) });
      } catch (error) {
        const { message } = error as Error;
        const unknown = inner.find((name) => message.includes(`"${name}", but`));
        if (unknown === undefined || !outputs.length) {
          const roles = `the inputs are ${inputs.join(', ')} and the outputs ${results.join(', ')}`;
          throw new Error(
            `${message}\nEvery other array of the recording is taken for an inner value, unless --skip names it; ${roles}.`,
          );
        }
        inner = inner.filter((name) => name !== unknown);
      }
    }
    const steps = stepsOf(recording);
    if (!steps.length) throw new Error('the recording has no steps');
    const leftOut = compared.filter((name) => !outputs.includes(name) && !inner.includes(name));
    return new Replay(steps, state, outputs, inner, leftOut, runners);
  }

  /** Starts from the recorded state where there is one, and clears the agents whose episode starts. */
  private prepare({ model, act }: Runner, recorded: Map<string, Flat>, step: number): void {
    const names = Object.keys(this.state);
    if (step === 0 && names.length && names.every((name) => recorded.has(name))) {
      act.state = Object.fromEntries(names.map((name) => [name, recorded.get(name)]));
    }
    const flags = recorded.get(EPISODE_START)?.data;
    if (!flags || step === 0 || !model.isRnn) return;
    const starts = Array.from<number | bigint, boolean>(flags, Boolean);
    if (starts.some(Boolean)) act.reset(starts.every(Boolean) ? undefined : starts);
  }

  private compute({ model, act }: Runner, recorded: Map<string, Flat>, step: number): [string, Flat][] {
    const names = namesOf(model, model.inputSpec);
    const inputs = new Map([...recorded].filter(([name]) => names.includes(name)));
    this.prepare({ model, act }, recorded, step);
    const results = leavesOf(act(argumentOf(model, inputs)));
    const pairs = Object.entries(this.state);
    const next = pairs.length ? leavesOf(act.state ?? {}) : undefined;
    return [...results, ...pairs.map(([input, output]): [string, Flat] => [output, next!.get(input)!])];
  }

  *moments(): Generator<Moment> {
    for (const [step, recorded] of this.steps.entries()) {
      const computed = new Map(this.runners.flatMap((runner) => this.compute(runner, recorded, step)));
      const names = [...recorded.keys()].filter(
        (name) => this.inner.includes(name) || this.outputs.includes(name),
      );
      yield {
        step,
        values: names.map((name) => ({ name, got: computed.get(name)!, expected: recorded.get(name)! })),
      };
    }
  }
}
