export { ReflexarcError } from './errors.js';
export { nest } from './nest.js';
export * as nn from './nn/index.js';
export * as optim from './optim.js';
export { ops } from './ops.js';
export { createSession } from './session.js';
export { spec } from './spec.js';

export type { Format } from './add-ons.js';
export type {
  ArgumentsOf,
  Callable,
  CallableOptions,
  Profile,
  ResultOf,
  StatefulCallable,
} from './callable.js';
export type { CompileOptions } from './compile.js';
export type { ErrorCode } from './errors.js';
export type { Nest } from './nest.js';
export type { CallableOf, NetworkCallableOptions } from './nn/nests.js';
export type { Origin } from './nn/network.js';
export type { RestoreOptions, RestoreStatus, SaveOptions } from './restore.js';
export type { CallableDefinition, Memory, Session, SessionOptions } from './session.js';
export type { FileSource, LoadOptions, Progress, ReadOptions, Source, StoredTensor } from './source.js';
export type { BoundedSpec, Spec } from './spec.js';
export type { Dtype, Result, Scalar, Shape, Tensor, TensorLike } from './tensor.js';
export type { TraceOptions } from './trace.js';
export type { Operand, Value } from './value.js';
export type { Variable, VariableOptions } from './variable.js';
