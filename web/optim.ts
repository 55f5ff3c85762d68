import { bridgeOf } from './bridge.js';
import type { CoreCall } from './core-calls.js';
import { Module } from './nn/module.js';
import { listed, type Trained, variablesOf } from './nn/trained.js';
import { resumeRestores } from './restore.js';
import type { Session } from './session.js';
import { bridgeAmong, type Operand, type Value, withoutSession } from './value.js';
import type { Variable } from './variable.js';

/** What `ops.gradients` gives: each variable's gradient, or null if the loss does not reach it. */
export type Gradients = Map<Variable, Value | null>;
type GivenGradients = Iterable<readonly [Variable, Operand | null]>;
type Limit = number | Variable | Value;

interface OptimizerOptions {
  /** 0.001 by default, and 0.01 for RMSprop. A variable or a symbolic value lets it change between calls. */
  learningRate?: number | Variable | Value | undefined;
  weightDecay?: number | undefined;
}

export interface SgdOptions extends OptimizerOptions {
  momentum?: number | undefined;
  dampening?: number | undefined;
  nesterov?: boolean | undefined;
}

export interface AdamOptions extends OptimizerOptions {
  betas?: readonly [number, number] | undefined;
  eps?: number | undefined;
  amsgrad?: boolean | undefined;
  /** Makes it AdamW. */
  decoupledWeightDecay?: boolean | undefined;
}

export interface RMSpropOptions extends OptimizerOptions {
  alpha?: number | undefined;
  eps?: number | undefined;
  momentum?: number | undefined;
  centered?: boolean | undefined;
}

/** Steps as PyTorch's does. Its slot variables appear when a variable is first trained. */
export abstract class Optimizer extends Module {
  /** @internal */
  constructor(session: Session, kind: string, options: object | undefined) {
    super(session);
    return Object.setPrototypeOf(
      bridgeOf(session).call('optimizer', kind, options),
      new.target.prototype,
    ) as this;
  }

  /** One step down the gradient, as pairs for `updates`. By default for all trainable variables that `loss` reads. */
  updates(loss: Value, variables?: Trained): [Variable, Value][] {
    return step(this, 'optimizer.updates', loss, variablesOf(variables));
  }

  /** One step down these gradients, as pairs for `updates`. */
  apply(gradients: GivenGradients): [Variable, Value][] {
    return step(this, 'optimizer.apply', listed(gradients));
  }
}

function step(optimizer: Optimizer, name: CoreCall, ...args: unknown[]): [Variable, Value][] {
  const bridge = bridgeOf(optimizer);
  const pairs = bridge.call(name, optimizer, ...args);
  // Its new slots may have values waiting.
  resumeRestores(bridge, [optimizer]);
  return pairs as [Variable, Value][];
}

export class Sgd extends Optimizer {
  constructor(session: Session, options?: SgdOptions) {
    super(session, 'Sgd', options);
  }
}

export class Adam extends Optimizer {
  constructor(session: Session, options?: AdamOptions) {
    super(session, 'Adam', options);
  }
}

export class RMSprop extends Optimizer {
  constructor(session: Session, options?: RMSpropOptions) {
    super(session, 'RMSprop', options);
  }
}

function overGradients(name: CoreCall, gradients: GivenGradients, ...args: unknown[]): unknown {
  const pairs = listed(gradients);
  const bridge = bridgeAmong([pairs]);
  if (!bridge) throw withoutSession(name);
  return bridge.call(name, pairs, ...args);
}

/** The length of all the gradients as one vector. */
export function gradNorm(gradients: GivenGradients): Value<'float32' | 'float64', readonly []> {
  return overGradients('gradNorm', gradients) as Value<'float32', readonly []>;
}

/** The gradients, all scaled by one factor so that their norm is at most `max`. */
export function clipGradNorm(gradients: GivenGradients, max: Limit): Gradients {
  return new Map(overGradients('clipGradNorm', gradients, max) as Gradients);
}

/** The gradients, each element clamped to `[-max, max]`. */
export function clipGradValue(gradients: GivenGradients, max: Limit): Gradients {
  return new Map(overGradients('clipGradValue', gradients, max) as Gradients);
}
