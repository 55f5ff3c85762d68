import { bridgeOf } from './bridge.js';
import { Module } from './nn/module.js';
import { resumeRestores } from './restore.js';
import type { Session } from './session.js';
import type { Value } from './value.js';
import type { Variable } from './variable.js';

interface OptimizerOptions {
  /** 0.001 by default. A variable or a symbolic value lets it change between calls. */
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
  updates(loss: Value, variables?: Module | Iterable<Variable>): [Variable, Value][] {
    const bridge = bridgeOf(this);
    const chosen = variables instanceof Module ? variables.namedVariables().values() : variables;
    const isIterable = typeof chosen?.[Symbol.iterator] === 'function';
    const pairs = bridge.call('optimizer.updates', this, loss, isIterable ? [...chosen] : chosen);
    resumeRestores(bridge, [this]);
    return pairs as [Variable, Value][];
  }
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
