import {
  type Dtype,
  type LoadOptions,
  nest,
  type nn,
  type Session,
  type Shape,
  type Spec,
  type StatefulCallable,
  type TensorLike,
} from 'reflexarc';

import { type Arguments, type Options, pairOf } from './command.js';
import { type Flat, flatOf } from './tensors.js';
import { warn } from './text.js';

/** A value may itself be a nest, where a TorchScript method takes or gives a tuple or a dict. */
export type Inputs = Record<string, TensorLike>;
export type Model = nn.Network<Inputs, Record<string, Flat>>;
export type Act = StatefulCallable<[Inputs], object, object>;

export interface Port {
  /** The dotted path of a leaf. */
  name: string;
  dtype: Dtype;
  /** The whole shape that a call has; null where the file does not give the rank. */
  shape: Shape | null;
}

export const LOAD_OPTIONS: Options = {
  state: {
    value: 'IN=OUT',
    help: 'feed this output to this input at the next call; may be repeated, or be auto',
  },
  signature: { value: 'NAME', help: 'the signature or method' },
  from: { value: 'NAMES', help: 'cut the model so that these values or layers are its inputs' },
  to: { value: 'NAMES', help: 'cut the model so that these are its outputs' },
  'input-spec': {
    value: 'JSON',
    help: 'shapes and dtypes that the file does not give, as session.load takes them',
  },
  normalize: { value: 'FILE', help: 'the VecNormalize file of a Stable-Baselines3 agent' },
  'channels-first': { help: 'a Stable-Baselines3 agent takes its images as [B, C, H, W]' },
};

export const CALL_OPTIONS: Options = {
  pick: { value: 'NAMES', help: 'compute only these outputs' },
  action: { value: 'HOW', help: "mode or sample: how an agent's distribution becomes an action" },
};

export function loadOptionsOf(args: Arguments): LoadOptions {
  const state = args.list('state');
  return {
    state:
      state?.join() === 'auto'
        ? 'auto'
        : state && Object.fromEntries(state.map((pair) => pairOf('state', pair))),
    signature: args.text('signature'),
    inputs: args.list('from'),
    outputs: args.list('to'),
    inputSpec: args.json('input-spec') as LoadOptions['inputSpec'],
    normalize: args.text('normalize'),
    channelsFirst: args.has('channels-first') || undefined,
  };
}

/** The model as the options describe it. */
export async function loadModel(session: Session, args: Arguments, overrides?: LoadOptions): Promise<Model> {
  const model: Model = await session.load(args.files[0], { ...loadOptionsOf(args), ...overrides });
  // A command that loads the file again says so once.
  if (!overrides?.outputs && 'vec_normalize' in model.metadata && !args.has('normalize')) {
    warn('this agent was trained with VecNormalize; give that file with --normalize');
  }
  return model;
}

/** NumPy's float64 and int64 are so often what a float32 model was given that they may narrow. */
export function callableOf(
  session: Session,
  model: Model,
  args: Arguments,
  options?: { profile: boolean },
): Act {
  const action = args.choice('action', ['mode', 'sample']);
  return session.makeCallable(model, {
    pick: args.list('pick'),
    action,
    allowInputDowncast: true,
    ...options,
  }) as Act;
}

export function portsOf(model: Model, specs: unknown): Port[] {
  const names = nest.paths(specs);
  return nest.flatten(specs as Record<string, Spec>).map(({ dtype, shape }, i) => ({
    name: names[i],
    dtype,
    shape: model.hasBatchAxis ? [null, ...shape] : shape,
  }));
}

/** The leaves of a result, by dotted path. */
export function leavesOf(result: object): Map<string, Flat> {
  const names = nest.paths(result);
  return new Map(nest.flatten(result as Record<string, Flat>).map((leaf, i) => [names[i], flatOf(leaf)]));
}
