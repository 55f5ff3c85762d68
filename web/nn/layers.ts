// The built-in layers. Their constructors and `forward` are the core's; these classes name and type them.
import type { Nest } from '../nest.js';
import type { Spec } from '../spec.js';
import type { Value } from '../value.js';
import type { Variable } from '../variable.js';
import type { Initializer, NamedInitializer } from './module.js';
import { type Component, declareBuiltIns, Layer, type Named, Network } from './network.js';

export type ActivationName =
  | 'identity'
  | 'relu'
  | 'relu6'
  | 'hardTanh'
  | 'logSigmoid'
  | 'tanh'
  | 'sigmoid'
  | 'selu'
  | 'silu'
  | 'mish'
  | 'softplus'
  | 'softsign'
  | 'hardSwish'
  | 'elu'
  | 'celu'
  | 'gelu'
  | 'leakyRelu'
  | 'hardSigmoid'
  | 'softmax'
  | 'logSoftmax';

interface Method {
  /** As a method it also admits functions that declare a narrower input. */
  forward(input: Value): unknown;
}

/** A layer, a network, the name of an activation, or a function of symbolic values. */
export type Step = Component | ActivationName | Method['forward'] | Method;

export interface LayerArgs extends Named {
  /** Whose variable names, weight layouts and defaults to use. */
  layout?: 'torch' | 'keras';
  dtype?: 'float32' | 'float64';
  /** Needed only where the other arguments do not tell what a callable takes. */
  inputSpec?: Nest<Spec>;
}

type Sizes = number | readonly number[];

/** A number fills the whole variable. */
export type LayerInitializer = number | Initializer | NamedInitializer;

export interface Initializers {
  /** For the weights, in place of PyTorch's default. */
  initializer?: LayerInitializer;
  biasInitializer?: LayerInitializer;
}

interface Affine extends Initializers {
  bias?: boolean;
  activation?: Step;
}

interface WindowArgs {
  kernelSize: Sizes;
  stride?: Sizes;
  padding?: Sizes | 'valid' | 'same';
  /** True for PyTorch's layout, and false for Keras's. */
  channelsFirst?: boolean;
}

export interface LinearArgs extends Affine {
  inFeatures: number;
  outFeatures: number;
}

export interface ConvArgs extends WindowArgs, Affine {
  inChannels: number;
  outChannels: number;
  dilation?: Sizes;
  groups?: number;
}

export interface RecurrentArgs extends LayerArgs, Initializers {
  inputSize: number;
  hiddenSize: number;
  /** With more than one, the state is an array with an item for each. */
  numLayers?: number;
  bias?: boolean;
  /** Takes `[B, T, inputSize]` in place of one step. */
  sequence?: boolean;
  /** Joins the outputs of both directions on the last axis. Implies `sequence`. */
  bidirectional?: boolean;
  /** `false` gives each direction's last output in place of the sequence. */
  returnSequences?: boolean;
  /** Makes a sequence start from the state that it is given, and not from zeros. */
  stateful?: boolean;
}

export interface AttentionArgs extends LayerArgs, Initializers {
  embedDim: number;
  numHeads: number;
  kdim?: number;
  vdim?: number;
  /** The sizes of each head, for Keras's layout. */
  keyDim?: number;
  valueDim?: number;
  bias?: boolean;
  causal?: boolean;
}

type Floats = Value<'float32' | 'float64'>;

class TensorLayer<Args extends object, Out = Value> extends Layer<Args & LayerArgs, Value, Out> {}

/** With Keras's layout the variables have Keras's names: see `namedVariables()`. */
class WeightedLayer<Args extends object> extends TensorLayer<Args, Floats> {
  declare weight: Variable;
  declare bias: Variable | undefined;
}

export class Activation extends TensorLayer<{ function: ActivationName }> {}
export class Flatten extends TensorLayer<object> {}
/** `training` switches it. Such a variable is not saved with the layer, and copies of the layer share it. */
export class Dropout extends TensorLayer<{ p?: number; training?: boolean | Variable }, Floats> {}
export class Linear extends WeightedLayer<LinearArgs> {}
export class Conv1d extends WeightedLayer<
  Omit<ConvArgs, 'padding'> & { padding?: ConvArgs['padding'] | 'causal' }
> {}
export class Conv2d extends WeightedLayer<ConvArgs> {}
export class MaxPool1d extends TensorLayer<WindowArgs & { dilation?: Sizes }> {}
export class MaxPool2d extends TensorLayer<WindowArgs & { dilation?: Sizes }> {}
export class AvgPool1d extends TensorLayer<WindowArgs & { countIncludePad?: boolean }> {}
export class AvgPool2d extends TensorLayer<WindowArgs & { countIncludePad?: boolean }> {}
export class LayerNorm extends WeightedLayer<{
  normalizedShape: Sizes;
  eps?: number;
  elementwiseAffine?: boolean;
  bias?: boolean;
}> {}

/** Normalises with its running statistics, as a trained model does. */
export class BatchNorm extends WeightedLayer<{
  numFeatures: number;
  eps?: number;
  affine?: boolean;
  channelsFirst?: boolean;
}> {}

export class Embedding extends WeightedLayer<{
  numEmbeddings: number;
  embeddingDim: number;
  initializer?: LayerInitializer;
}> {}

interface Attended {
  query: Value;
  key?: Value;
  value?: Value;
  mask?: Value;
  keyPaddingMask?: Value;
}

/** Takes `[B, T, E]`, `[query, key, value?, mask?]`, or those by name. */
export class MultiheadAttention extends Layer<AttentionArgs, Value | readonly Value[] | Attended, Floats> {}

/** `resetAfter: false` is the variant of Keras whose reset gate acts before the product. */
export class GRU<State = Value> extends Network<
  Value,
  Floats,
  State,
  RecurrentArgs & { resetAfter?: boolean }
> {}

/** Its state is `[h, c]`. */
export class LSTM<State = [Value, Value]> extends Network<Value, Floats, State, RecurrentArgs> {}

declareBuiltIns({
  Activation,
  Flatten,
  Dropout,
  Linear,
  Conv1d,
  Conv2d,
  MaxPool1d,
  MaxPool2d,
  AvgPool1d,
  AvgPool2d,
  LayerNorm,
  BatchNorm,
  Embedding,
  MultiheadAttention,
  GRU,
  LSTM,
});
