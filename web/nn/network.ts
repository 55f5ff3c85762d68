import { isPlainObject } from '../arrays.js';
import { type Bridge, bridgeOf, type Handle, MAX_NESTING } from '../bridge.js';
import type { CoreCall } from '../core-calls.js';
import { describeAs } from '../describe.js';
import { awaitHint, ReflexarcError } from '../errors.js';
import { nest, type Nest } from '../nest.js';
import { walkAfresh } from '../restore.js';
import type { Session } from '../session.js';
import type { Spec } from '../spec.js';
import { moduleText } from './describe.js';
import { withDistributions } from './distributions.js';
import { Module, moduleOf, showFields } from './module.js';
import type { NestsOf, Operands, Specs, Stepped, Symbolic } from './nests.js';
import { dated, disposeTree, recordFor } from './ownership.js';
import { modules } from './tracking.js';

export interface NetworkSpecs {
  /** Without the batch axis. A callable needs it. */
  inputSpec?: Nest<Spec> | undefined;
  stateSpec?: Nest<Spec> | undefined;
  /** The class's name by default; `name` among the arguments comes first. */
  name?: string | undefined;
}

export interface Named {
  /** Shown in errors and profiles. */
  name?: string | undefined;
}

/** Where a loaded model came from. */
export interface Origin {
  readonly format: string;
  readonly file: string;
  /** Inputs that look like state, each with the output that would feed it. */
  readonly likelyState: Readonly<Record<string, string>>;
  /** How often each operator occurs. */
  readonly operators?: Readonly<Record<string, number>>;
}

interface Signature {
  inputSpec: Nest<Spec> | null;
  stateSpec: Nest<Spec>;
  isRnn: boolean;
  hasBatchAxis: boolean;
}

/** What `describeModule` in src/api/nn/hosted.h gives. */
interface Description {
  fields: [string, object][];
  wrapped: object | null;
  kind?: string;
  name?: string;
  savedArgs?: object | null;
  metadata?: object | null;
  origin?: object | null;
}

type Constructor = new (session: Session, args: object) => Component;

/** The classes that stand for those of src/api/nn/catalog.cpp, by name. */
const builtIns = new Map<string, { prototype: object }>();
/** The network whose `forward` the core runs for this one: itself, or the layer that it subclasses. */
const cores = new WeakMap<object, object>();

/** @internal */
export function declareBuiltIns(classes: Record<string, { prototype: object }>): void {
  for (const [kind, type] of Object.entries(classes)) builtIns.set(kind, type);
}

function ask(network: object, name: CoreCall, ...args: unknown[]): unknown {
  return bridgeOf(network).call(name, network, ...args);
}

/** Applies `change` to all but the arrays and plain objects of constructor arguments, and copies those. */
function mapArguments(value: unknown, change: (leaf: unknown) => unknown, depth = 0): unknown {
  if (depth > MAX_NESTING) {
    throw new ReflexarcError(
      'limit',
      `the arguments nest past the limit of ${String(MAX_NESTING)}, or have a cycle`,
    );
  }
  const inner = (item: unknown) => mapArguments(item, change, depth + 1);
  if (Array.isArray(value)) return value.map(inner);
  if (!isPlainObject(value)) return change(value);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, inner(item)]));
}

function copier(network: Component, overrides: object = {}): () => Component {
  const changed = Object.entries(overrides).filter(([, value]) => value !== undefined);
  const kept = Object.entries(network.savedArgs).filter(([key]) => !changed.some(([other]) => other === key));
  const copied = mapArguments(Object.fromEntries(kept), (leaf) =>
    leaf instanceof Component ? leaf.copy() : leaf,
  );
  const type = (Object.getPrototypeOf(network) as { constructor: Constructor }).constructor;
  return () => new type(network.session, { ...(copied as object), ...Object.fromEntries(changed) });
}

/** The core's side of a subclass; see src/api/nn/hosted.h. It holds the subclass weakly, or neither would be freed. */
function makeHosted(bridge: Bridge, options: object): Component {
  const host: { network?: WeakRef<Component> } = {};
  const network = bridge.call('nn.host', options, answerer(host)) as Component;
  host.network = new WeakRef(network);
  return network;
}

function answerer(host: { network?: WeakRef<Component> }) {
  return (request: string, input: unknown, state: unknown) => {
    const network = host.network?.deref();
    if (!network) throw new ReflexarcError('closed', 'the network was disposed');
    if (request === 'variables') return [...network.namedVariables()];
    if (request === 'copy') return copier(network);
    const operands = [...nest.flatten(input), ...nest.flatten(state)];
    return recordFor(network, operands, () =>
      network instanceof Layer
        ? [network.forward(withDistributions(input)), []]
        : (network as Network).forward(withDistributions(input), state),
    );
  };
}

function construct(
  type: { name: string; prototype: object },
  session: Session,
  args: unknown,
  specs: NetworkSpecs,
): Component {
  if (!isPlainObject(args))
    throw new ReflexarcError('structure', `${type.name}: the arguments are a plain object`);
  const [kind, builtIn] =
    [...builtIns].find(
      ([, { prototype }]) =>
        prototype === type.prototype || Object.prototype.isPrototypeOf.call(prototype, type.prototype),
    ) ?? [];
  const core =
    kind === undefined
      ? undefined
      : (bridgeOf(session).call('nn.make', kind, coreArguments(session, args)) as Component);
  let network = core;
  if (!network || builtIn !== type) {
    const name =
      [args['name'], specs.name, type.name].find((text) => typeof text === 'string' && text) ?? 'Network';
    network = makeHosted(bridgeOf(session), { ...specs, name, like: core });
    Object.setPrototypeOf(network, type.prototype);
    describe(network, { name, metadata: {} });
    if (core) cores.set(network, core);
    wrapAround(network, core);
  }
  describe(network, { savedArgs: mapArguments(args, (leaf) => leaf) });
  return network;
}

/** Defines properties that are not fields. */
function describe(network: object, properties: object): void {
  for (const [key, value] of Object.entries(properties) as [string, unknown][]) {
    Object.defineProperty(network, key, { value, writable: true, configurable: true, enumerable: false });
  }
}

function wrapAround(network: object, wrapped: object | undefined): void {
  modules.set(network, { builtIn: new Map(), wrapped });
  showFields(network);
}

function forward(network: Component, input: unknown, state?: unknown): [unknown, unknown] {
  const core = cores.get(network);
  if (!core) throw new ReflexarcError('structure', `${network.name} needs a forward method`);
  return withDistributions(ask(core, 'nn.forward', input, state)) as [unknown, unknown];
}

/** What layers and networks have in common. */
export abstract class Component<Args extends object = object> extends Module {
  declare readonly name: string;
  /** What the constructor was given, from which `copy` rebuilds. Not tracked. */
  declare readonly savedArgs: Readonly<Args>;
  /** What the file of a loaded model says about it. */
  declare readonly metadata: Readonly<Record<string, unknown>>;
  /** Undefined unless it was loaded. */
  declare readonly origin: Origin | undefined;

  constructor(session: Session, args?: Args, specs?: NetworkSpecs) {
    super(session);
    // The core names the object by its own handle, so the one that the bridge made takes this one's place.
    return dated(() => construct(new.target, session, args ?? {}, specs ?? {})) as this;
  }

  abstract forward(...args: never[]): unknown;

  /** Undefined for one that takes whatever comes, as an activation does. */
  get inputSpec(): Specs {
    return (ask(this, 'nn.signature') as Signature).inputSpec ?? undefined;
  }

  get stateSpec(): Specs {
    return (ask(this, 'nn.signature') as Signature).stateSpec;
  }

  /** Inferred by recording one step. A distribution gives the specs of its parameters. */
  get outputSpec(): Specs {
    return ask(this, 'nn.outputSpec');
  }

  get isRnn(): boolean {
    return (ask(this, 'nn.signature') as Signature).isRnn;
  }

  /** Whether there are outputs, and all are distributions. */
  get isDistributionOutput(): boolean {
    return ask(this, 'nn.isDistributionOutput') as boolean;
  }

  /** False for an ONNX model, whose specs are the full shapes of its file. */
  get hasBatchAxis(): boolean {
    return (ask(this, 'nn.signature') as Signature).hasBatchAxis;
  }

  /** Text for people: inputs, outputs, state, layers or operators, weights, and the multiply-adds of a call. */
  summary(): string {
    // Recording may make variables.
    if (this.inputSpec) ask(this, 'nn.outputSpec');
    return ask(this, 'nn.summary', walkAfresh(bridgeOf(this), this).nodes) as string;
  }

  /** Rebuilds from `savedArgs` with fresh weights, nested networks too. A loaded model keeps its values. */
  copy(overrides?: Partial<Args>): this {
    if (overrides !== undefined && !isPlainObject(overrides)) {
      throw new ReflexarcError('structure', 'copy: the overrides are a plain object');
    }
    const isBuiltIn = cores.get(this) === this;
    return dated(() => {
      const changes = isBuiltIn ? coreArguments(this.session, overrides) : () => copier(this, overrides);
      return ask(this, 'nn.copy', changes) as this;
    });
  }

  /** Makes `copy()` give this network itself. */
  singleton(on = true): this {
    ask(this, 'nn.singleton', on);
    return this;
  }

  /** `n` independently initialised copies in one batched computation. */
  makeParallel(n: number): Parallel<this> {
    return new Parallel<this>(this.session, { network: this, n });
  }

  /** Frees it now, with the layers and variables that it made. Its callables go on working. */
  dispose(): void {
    disposeTree(this);
  }
}

describeAs(Module.prototype, (module) => module.constructor.name, moduleText);
describeAs(
  Component.prototype,
  (network) => network.name,
  (network) => {
    const { inputSpec, stateSpec, isRnn } = ask(network, 'nn.signature') as Signature;
    return moduleText(network, { input: inputSpec, state: isRnn && stateSpec });
  },
);

/** Maps an input to an output, and keeps no state. */
export class Layer<Args extends object = object, In = unknown, Out = unknown> extends Component<Args> {
  /** For types alone. */
  declare readonly nests?: [In, Out, never];

  forward(input: Operands<In>): Symbolic<Out> {
    return forward(this, input)[0] as Symbolic<Out>;
  }
}

/** Maps `(input, state)` to `[output, nextState]`, on symbolic values with a leading batch axis. */
export class Network<
  In = unknown,
  Out = unknown,
  State = unknown,
  Args extends object = object,
> extends Component<Args> {
  /** For types alone. */
  declare readonly nests?: [In, Out, State];

  forward(input: Operands<In>, state?: Operands<State>): Stepped<Out, State> {
    return forward(this, input, state) as Stepped<Out, State>;
  }
}

/** A network with the inputs, outputs and state of another. */
export class Adapter<N extends Component, Args extends object> extends Network<
  NestsOf<N>[0],
  NestsOf<N>[1],
  NestsOf<N>[2],
  Args & Named & { network: N }
> {}

/** Takes `[B, ...]` or `[B, n, ...]`, and gives `[B, n, ...]`. */
export class Ensemble<N extends Component> extends Adapter<N, { n: number }> {
  /** A root for `restore` and `save`. A loaded model's member is the model under `nn.batched`. */
  member(index: number): N {
    const members = modules.get(cores.get(this) ?? this)?.builtIn;
    const member = typeof index === 'number' && members?.get(String(index));
    if (member) return member as N;
    throw new ReflexarcError(
      'index',
      `${this.name} has ${String(members?.size)} members; got ${String(index)}`,
    );
  }
}

/** What `makeParallel` gives. */
export class Parallel<N extends Component = Network> extends Ensemble<N> {}

/** The same result as `makeParallel`, from a loop over copies. */
export class NaiveParallel<N extends Component = Network> extends Ensemble<N> {}

declareBuiltIns({ Parallel, NaiveParallel });

type Forward = (...args: unknown[]) => unknown;

function isBareModule(value: unknown): value is Module & { forward: Forward } {
  return value instanceof Module && !(value instanceof Component) && 'forward' in value;
}

/** Copies share the variables of the function or module, which has no arguments to be rebuilt from. */
class Lambda extends Network<
  unknown,
  unknown,
  unknown,
  NetworkSpecs & { body: Forward | { forward: Forward } }
> {
  constructor(session: Session, args: Lambda['savedArgs']) {
    const { body, ...specs } = args;
    super(session, args, {
      name: typeof body === 'function' ? body.name || 'function' : body.constructor.name,
      ...specs,
    });
    if (isBareModule(body)) wrapAround(this, body);
  }

  override forward(input: unknown, state: unknown): [unknown, unknown] {
    const { body } = this.savedArgs;
    const run = typeof body === 'function' ? body : body.forward.bind(body);
    return this.isRnn ? (run(input, state) as [unknown, unknown]) : [run(input), state];
  }
}

/** @internal */
export function wrapFunction(session: Session, body: unknown, specs?: NetworkSpecs): Network {
  if (typeof body !== 'function' && !isBareModule(body)) {
    throw new ReflexarcError(
      'structure',
      `expected a function, a layer, a network, or a module with a forward method${awaitHint(body)}`,
    );
  }
  if (typeof body === 'function' && body.prototype instanceof Module) {
    throw new ReflexarcError(
      'structure',
      `expected a layer or a network, got the class ${body.name}: construct it with new`,
    );
  }
  return new Lambda(session, { ...specs, body: body as Forward });
}

/** A function among the arguments of a built-in network is a step, such as an activation. */
function coreArguments(session: Session, args: unknown): unknown {
  const initializers = Object.entries(args ?? {}).filter(([key]) => /initializer$/i.test(key));
  const isStep = (leaf: unknown) =>
    typeof leaf === 'function' && !initializers.some(([, given]) => given === leaf);
  return mapArguments(args, (leaf) =>
    isStep(leaf) || isBareModule(leaf) ? wrapFunction(session, leaf as object) : leaf,
  );
}

/**
 * The public object for any module of the core's.
 * @internal
 */
export function wrapModule(handle: Handle): object {
  return dated(() => {
    const description = handle.bridge.call('nn.describe', handle) as Description | null;
    if (!description) return moduleOf(Network.prototype, handle, { builtIn: new Map() });
    const { fields, wrapped, kind, name, savedArgs, metadata, origin } = description;
    const type = kind === undefined ? Module : (builtIns.get(kind) ?? Network);
    const module = moduleOf(type.prototype, handle, {
      builtIn: new Map(fields),
      wrapped: wrapped ?? undefined,
      coreArgs: savedArgs,
    });
    if (kind !== undefined) {
      describe(module, {
        name,
        savedArgs: savedArgs ?? {},
        metadata: metadata ?? {},
        origin: origin ?? undefined,
      });
      cores.set(module, module);
    }
    showFields(module);
    return module;
  });
}
