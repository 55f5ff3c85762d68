import { isPlainObject } from '../arrays.js';
import { attach, bridgeOf, findBridge, toCore } from '../bridge.js';
import type { CoreCall } from '../core-calls.js';
import { ReflexarcError } from '../errors.js';
import type { Session } from '../session.js';
import type { Dtype, Ranked } from '../tensor.js';
import { bridgeAmong, type Operand, type Value } from '../value.js';

/** kTagKey: in the core a distribution is a map of parameters with its name under this key. */
const TAG = '$distribution';

type Tagged = Record<typeof TAG, string>;

/** The session is needed only where no parameter is symbolic. */
type Arguments<Parameters> = [parameters: Parameters] | [session: Session, parameters: Parameters];

/** Parameters have a batch axis, so a callable gives a tensor. */
type Batch = Value<Dtype, Ranked>;

const tags = new WeakMap<object, string>();

function ask(distribution: Distribution, name: CoreCall, ...args: unknown[]): Batch {
  return bridgeOf(distribution).call(name, distribution, ...args) as Batch;
}

function fill<T extends object>(distribution: T, { [TAG]: tag, ...parameters }: Tagged): T {
  tags.set(distribution, tag);
  attach(distribution, bridgeOf(Object.values(parameters)[0]));
  return Object.freeze(Object.assign(distribution, parameters));
}

/** As in PyTorch, each element is an event of its own: nothing is summed over an action's axes. */
export abstract class Distribution<Names extends string = string> {
  /** The names of the parameters, for types alone. */
  declare protected readonly names?: Names;

  /** @internal */
  constructor(family: string, args: unknown[]) {
    const bridge = args.length > 1 ? findBridge(args[0]) : bridgeAmong(args);
    if (!bridge) {
      throw new ReflexarcError(
        'session',
        `${family}: no parameter belongs to a session; pass the session first`,
      );
    }
    fill(this, bridge.call('distribution', family, args.at(-1)) as Tagged);
  }

  mode(): Batch {
    return ask(this, 'distribution.mode');
  }

  /** A new draw at each call. Gradients flow through that of a continuous distribution. */
  sample(): Batch {
    return ask(this, 'distribution.sample');
  }

  logProb(x: Operand): Batch {
    return ask(this, 'distribution.logProb', x);
  }

  /** Throws `unsupported` where it has no closed form. */
  entropy(): Batch {
    return ask(this, 'distribution.entropy');
  }

  /** @internal */
  [toCore](): unknown {
    return Object.assign({ [TAG]: tags.get(this) }, this);
  }
}

interface Bounds {
  min?: Operand | undefined;
  max?: Operand | undefined;
}

export class Normal extends Distribution<'loc' | 'scale'> {
  declare readonly loc: Value;
  declare readonly scale: Value;

  constructor(...args: Arguments<{ loc: Operand; scale: Operand }>) {
    super('Normal', args);
  }
}

/** tanh of a normal, moved from [-1, 1] to [min, max] if those are given. */
export class SquashedNormal extends Distribution<'loc' | 'scale'> {
  declare readonly loc: Value;
  declare readonly scale: Value;

  constructor(...args: Arguments<{ loc: Operand; scale: Operand } & Bounds>) {
    super('SquashedNormal', args);
  }
}

/** Over the last axis of `logits`, in which -Infinity masks a class. Classes count from `min`, or from 0. */
export class Categorical extends Distribution<'logits'> {
  declare readonly logits: Value;

  constructor(
    ...args: Arguments<({ logits: Operand } | { probs: Operand }) & { dtype?: Dtype; min?: Operand }>
  ) {
    super('Categorical', args);
  }
}

/** Moved from [0, 1] to [min, max] if those are given. */
export class Beta extends Distribution<'concentration1' | 'concentration0'> {
  declare readonly concentration1: Value;
  declare readonly concentration0: Value;

  constructor(...args: Arguments<{ concentration1: Operand; concentration0: Operand } & Bounds>) {
    super('Beta', args);
  }
}

const FAMILIES = new Map(Object.entries({ Normal, SquashedNormal, Categorical, Beta }));

/**
 * A nest of values from the core, with distributions in the place of tagged maps.
 * @internal
 */
export function withDistributions(nest: unknown): unknown {
  if (Array.isArray(nest)) return nest.map(withDistributions);
  if (!isPlainObject(nest)) return nest;
  // A tag may go on to name the dtype of the classes.
  const family = typeof nest[TAG] === 'string' && FAMILIES.get(nest[TAG].replace(/ .*/, ''));
  if (family) return fill(Object.create(family.prototype) as object, nest as Tagged);
  return Object.fromEntries(Object.entries(nest).map(([key, item]) => [key, withDistributions(item)]));
}
