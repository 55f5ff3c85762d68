// The ready networks of src/nn/agents.cpp: an encoder, and heads on top of one.
import type { Spec } from '../spec.js';
import type { Value } from '../value.js';
import type { Beta, Categorical, Normal, SquashedNormal } from './distributions.js';
import type { ConvArgs, Initializers, LayerInitializer, Step } from './layers.js';
import { declareBuiltIns, type Named, Network } from './network.js';

export interface EncoderArgs<In> extends Named, Initializers {
  inputSpec: In;
  /** For the weights of the heads, which are otherwise small and uniform. */
  headInitializer?: LayerInitializer;
  /** Runs first, on the whole input. */
  preprocessor?: Step;
  /** Convolutions for each input of `[channels, height, width]`. */
  conv?: readonly Pick<ConvArgs, 'outChannels' | 'kernelSize' | 'stride' | 'padding'>[];
  hiddenSizes?: readonly number[];
  /** `'relu'` by default. */
  activation?: Step;
  /** Recurrent layers after the hidden ones, of size 100 by default. */
  rnn?: 'lstm' | 'gru' | { type?: 'lstm' | 'gru'; hiddenSize?: number; numLayers?: number };
}

interface Forms {
  normal: Normal;
  squashedNormal: SquashedNormal;
  beta: Beta;
}

type Distributions<Action, Continuous> =
  Action extends Spec<infer D>
    ? D extends 'float32' | 'float64'
      ? Continuous
      : Categorical
    : { -readonly [Key in keyof Action]: Distributions<Action[Key], Continuous> };

type Features = Value<'float32'>;

/** Joins all inputs into one vector, and runs the hidden and recurrent layers on it. */
export class Encoder<const In = Spec> extends Network<In, Features, unknown, EncoderArgs<In>> {}

/** Continuous actions, squashed into the bounds of `actionSpec` where it has them. */
export class Actor<const In = Spec, const Action = Spec> extends Network<
  In,
  Action,
  unknown,
  EncoderArgs<In> & { actionSpec: Action }
> {}

/** A `Categorical` for each discrete action, and the chosen `distribution` for each continuous one. */
export class ActorDistribution<
  const In = Spec,
  const Action = Spec,
  Form extends keyof Forms = 'normal',
> extends Network<
  In,
  Distributions<Action, Forms[Form]>,
  unknown,
  EncoderArgs<In> & { actionSpec: Action; distribution?: Form; stateDependentScale?: boolean }
> {}

/** Gives `[B]`. With an `actionSpec` it takes `[observation, action]`. */
export class Critic<const In = Spec, const Action = never> extends Network<
  [Action] extends [never] ? In : [In, Action],
  Features,
  unknown,
  EncoderArgs<In> & { actionSpec?: Action }
> {}

/** Gives `[B]`. */
class ValueNetwork<const In = Spec> extends Network<In, Features, unknown, EncoderArgs<In>> {}

/** Gives a value for each discrete action. */
export class Q<const In = Spec> extends Network<
  In,
  Features,
  unknown,
  EncoderArgs<In> & { actionSpec: Spec }
> {}

export { ValueNetwork as Value };

declareBuiltIns({ Encoder, Actor, ActorDistribution, Critic, Value: ValueNetwork, Q });
