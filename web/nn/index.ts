export { Actor, ActorDistribution, Critic, Encoder, Q, Value } from './agents.js';
export { batched, BatchSquash, Branch, Sequential, wrap } from './containers.js';
export { Beta, Categorical, Distribution, Normal, SquashedNormal } from './distributions.js';
export {
  Activation,
  AvgPool1d,
  AvgPool2d,
  BatchNorm,
  Conv1d,
  Conv2d,
  Dropout,
  Embedding,
  Flatten,
  GRU,
  LayerNorm,
  Linear,
  LSTM,
  MaxPool1d,
  MaxPool2d,
  MultiheadAttention,
} from './layers.js';
export { Module } from './module.js';
export { Layer, NaiveParallel, Network } from './network.js';
export { hardUpdate, softUpdate } from './updates.js';

export type { EncoderArgs } from './agents.js';
export type { ActivationName, Step } from './layers.js';
export type { AddVariableOptions, Initializer, NamedInitializer } from './module.js';
export type { NetworkSpecs, Parallel } from './network.js';
