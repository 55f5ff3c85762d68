import { bridgeOf } from '../bridge.js';
import { awaitHint, ReflexarcError } from '../errors.js';
import type { Nest } from '../nest.js';
import type { Session } from '../session.js';
import type { Spec } from '../spec.js';
import type { Value } from '../value.js';
import type { Step } from './layers.js';
import type { NestsOf, Symbolic } from './nests.js';
import {
  Adapter,
  type Component,
  declareBuiltIns,
  Layer,
  type Named,
  Network,
  type NetworkSpecs,
  wrapFunction,
} from './network.js';

interface ContainerArgs extends Named {
  /** Taken from the first step that has one, by default. */
  inputSpec?: Nest<Spec>;
}

/** Its children are `0`, `1`, ... Its state has an item for each step, or is `[]` if none has any. */
export class Sequential<In = Value, Out = Value, State = unknown> extends Network<
  In,
  Out,
  State,
  ContainerArgs & { steps: readonly Step[] }
> {}

/** Gives one input to every branch. Output and state have the structure of `branches`. */
export class Branch<In = Value, Out = unknown, State = unknown> extends Network<
  In,
  Out,
  State,
  ContainerArgs & { branches: Nest<Step> }
> {}

/** Runs a network on `batchDims` leading batch axes, 2 by default. */
export class BatchSquash<N extends Component = Network> extends Adapter<N, { batchDims?: number }> {}

class Batched<N extends Component> extends Adapter<N, object> {}

class Wrapped extends Network<unknown, unknown, unknown, NetworkSpecs & { layer: Component }> {}

declareBuiltIns({ Sequential, Branch, BatchSquash, Batched, Wrapped });

type Like<N extends Component> = Network<NestsOf<N>[0], NestsOf<N>[1], NestsOf<N>[2]>;

/** Adds a leading batch axis to a loaded model, and shares its weights. Others are returned as they are. */
export function batched<N extends Component>(network: N): Like<N> {
  if (!(network instanceof Network || network instanceof Layer)) {
    throw new ReflexarcError('structure', `batched: expected a network${awaitHint(network)}`);
  }
  if (network.hasBatchAxis) return wrap(network.session, network as Layer) as Like<N>;
  return new Batched<N>(network.session, { network });
}

/**
 * A network from a layer or a function. The function maps the input to the output or, with a `stateSpec`,
 * `(input, state)` to `[output, nextState]`.
 */
export function wrap<const In, const State, Out>(
  session: Session,
  step: (input: Symbolic<In>, state: Symbolic<State>) => readonly [Out, unknown],
  specs: Named & { inputSpec?: In; stateSpec: State },
): Network<In, Out, State>;
export function wrap<Out, const In = Value>(
  session: Session,
  step:
    | ((input: Symbolic<In>) => Out)
    | (Exclude<Step, string | Component> & { forward(input: Symbolic<In>): Out; isRnn?: never }),
  specs?: Named & { inputSpec?: In },
): Network<In, Out, []>;
export function wrap<N extends Component>(
  session: Session,
  step: N,
  specs?: NetworkSpecs,
): N extends Layer ? Like<N> : N;
export function wrap(session: Session, step: unknown, specs?: object): unknown {
  if (step instanceof Layer) return new Wrapped(session, { ...specs, layer: step });
  if (!(step instanceof Network)) return wrapFunction(session, step, specs);
  if (bridgeOf(step) !== bridgeOf(session))
    throw new ReflexarcError('session', 'the network belongs to another session');
  return step;
}
