import { attach, type Bridge, bridgeOf, type Handle } from '../bridge.js';
import { ReflexarcError } from '../errors.js';
import { resumeRestores, walkAfresh } from '../restore.js';
import type { Session } from '../session.js';
import type { Dtype, Shape, TensorLike } from '../tensor.js';
import { Variable } from '../variable.js';
import { dated, noteHolder } from './ownership.js';
import { builtInOwner, modules, type Tracked } from './tracking.js';

/** Runs when the value is first read, unless a checkpoint gave one before. */
export type Initializer = (shape: number[], dtype: Dtype, seed: number) => TensorLike;

type Scheme =
  | 'zeros'
  | 'ones'
  | 'uniform'
  | 'normal'
  | 'orthogonal'
  | 'xavierUniform'
  | 'xavierNormal'
  | 'kaimingUniform'
  | 'kaimingNormal';

/** Draws as the function of `torch.nn.init` does. `gain` scales the values. */
export type NamedInitializer = Scheme | { type: Scheme; gain?: number | undefined };

export interface NewVariable<D extends Dtype = Dtype, S extends Shape = Shape> {
  shape?: S | undefined;
  dtype?: D | undefined;
  /** A constant has its own shape. Without one: Glorot uniform for floats, and zeros otherwise. */
  initializer?: TensorLike | Initializer | NamedInitializer | undefined;
  trainable?: boolean | undefined;
}

type Request = NewVariable & { name: string };

export interface AddVariableOptions<D extends Dtype = Dtype, S extends Shape = Shape> extends NewVariable<
  D,
  S
> {
  /** Gives the variable to use: one of its own, or that which `next` makes. */
  getter?: ((options: Request, next: (options?: Partial<Request>) => Variable) => Variable) | undefined;
}

function taken(name: string): ReflexarcError {
  return new ReflexarcError('structure', `the name "${name}" is taken`);
}

/** Sees assignments, so that waiting values reach what is attached. Class fields bypass a `set` trap. */
function tracked<T extends object>(bare: T, inner: Bridge | Handle): T {
  const module: T = new Proxy(bare, {
    defineProperty(target, key, descriptor) {
      const value: unknown = descriptor.value;
      const before = Reflect.getOwnPropertyDescriptor(target, key);
      if (before && typeof key === 'string' && builtInOwner(module, key)) throw taken(key);
      if (!Reflect.defineProperty(target, key, descriptor)) return false;
      if (typeof value !== 'object' || value === null) return true;
      try {
        resumeRestores(
          bridgeOf(module),
          [module],
          before || typeof key !== 'string' ? undefined : { key, value },
        );
      } catch (error) {
        if (before) Reflect.defineProperty(target, key, before);
        else Reflect.deleteProperty(target, key);
        throw error;
      }
      noteHolder(module, value);
      return true;
    },
  });
  attach(module, inner);
  modules.set(module, { builtIn: new Map() });
  return dated(() => module);
}

/** Owns variables, and tracks the modules, variables, arrays and plain objects in its fields. */
export class Module {
  constructor(session: Session) {
    bridgeOf(session).refresh();
    return tracked(this, bridgeOf(session));
  }

  get session(): Session {
    return bridgeOf(this).session as Session;
  }

  /** So that a subclass may keep the session that it was given. */
  set session(session: Session) {
    if (session !== this.session) throw new ReflexarcError('session', 'a module cannot change its session');
  }

  /** Makes a variable, and the field of that name. */
  addVariable<D extends Dtype = 'float32', const S extends Shape = Shape>(
    name: string,
    options?: AddVariableOptions<D, S>,
  ): Variable<D, S> {
    if (typeof name !== 'string')
      throw new ReflexarcError('structure', `a name is a string, got ${typeof name}`);
    const isInherited = name in Object.prototype && !Object.hasOwn(this, name);
    const isFree = Object.hasOwn(this, name)
      ? Reflect.get(this, name) === undefined
      : !(name in this) || isInherited;
    if (!isFree || builtInOwner(this, name)) throw taken(name);
    const { getter, ...given } = options ?? {};
    const next = ({ name: chosen = name, ...rest }: Partial<Request> = given) =>
      bridgeOf(this).call('module.newVariable', chosen, rest) as Variable;
    const value: unknown = getter ? typeof getter === 'function' && getter({ ...given, name }, next) : next();
    if (!(value instanceof Variable)) {
      throw new ReflexarcError(
        'structure',
        `the getter of "${name}" must be a function that gives a variable`,
      );
    }
    if (bridgeOf(value) !== bridgeOf(this)) {
      throw new ReflexarcError('session', `the getter of "${name}" gave a variable of another session`);
    }
    Object.defineProperty(this, name, { value, enumerable: true, writable: true, configurable: true });
    return value as Variable<D, S>;
  }

  /** Each variable under this module once, by its shortest dotted path. */
  namedVariables(): Map<string, Variable> {
    const bridge = bridgeOf(this);
    return new Map(bridge.call('module.variables', walkAfresh(bridge, this).nodes) as [string, Variable][]);
  }
}

/**
 * Shows the built-in fields of `source`, and of what it wraps, as properties of `module`.
 * @internal
 */
export function showFields(module: object, source: object | undefined = module): void {
  const { builtIn, wrapped } = modules.get(source) ?? { builtIn: new Map<string, object>() };
  for (const name of builtIn.keys()) {
    if (name in module) continue;
    Object.defineProperty(module, name, {
      enumerable: true,
      get: () => builtIn.get(name),
      set(variable: object) {
        bridgeOf(source).call('module.replaceVariable', source, name, variable);
        builtIn.set(name, variable);
        noteHolder(source, variable);
        resumeRestores(bridgeOf(source), [source]);
      },
    });
  }
  if (wrapped) showFields(module, wrapped);
}

/**
 * The face of a module that the core made.
 * @internal
 */
export function moduleOf<T extends object>(prototype: T, handle: Handle, fields: Tracked): T {
  const module = tracked(Object.create(prototype) as T, handle);
  modules.set(module, fields);
  for (const child of [...fields.builtIn.values(), fields.wrapped]) noteHolder(module, child);
  return module;
}
