// What the library knows of each module, and the walk that turns fields into the core's object graph.
import { isPlainObject } from '../arrays.js';
import { type Bridge, bridgeOf, handleOf } from '../bridge.js';
import { awaitHint, ReflexarcError } from '../errors.js';
import { Variable } from '../variable.js';

export interface Tracked {
  /** The fields that the core holds. Their names may be those of methods, so not all are properties. */
  builtIn: Map<string, object>;
  /** A module whose fields count as this one's. */
  wrapped?: object | undefined;
  /** The arguments as the core has them, kept because it holds subclassed networks only weakly. */
  coreArgs?: unknown;
}

export const modules = new WeakMap<object, Tracked>();

export function isTrackable(value: unknown): value is object {
  return (
    value instanceof Variable || modules.has(value as object) || Array.isArray(value) || isPlainObject(value)
  );
}

/** The module, this one or one that it wraps, whose built-in field has this name. */
export function builtInOwner(module: object | undefined, name: string): object | undefined {
  const tracked = module && modules.get(module);
  return !tracked || tracked.builtIn.has(name) ? module : builtInOwner(tracked.wrapped, name);
}

function fieldsOf(object: object): [string, object][] {
  const tracked = modules.get(object);
  const own = Object.entries(object).filter(
    (field): field is [string, object] =>
      isTrackable(field[1]) && !(tracked && builtInOwner(object, field[0])),
  );
  return [...(tracked?.builtIn ?? []), ...own];
}

export interface Walk {
  /** Every object under the root, the root first, with its index among the nodes. */
  objects: Map<object, number>;
  /** The holder and the field of each object that only one field holds, unless that is built in. */
  holders: Map<object, [holder: object, name: string] | undefined>;
  /** As `objectGraphFrom` in src/api/nn/modules.h takes them. */
  nodes: unknown[];
}

export function walkFields(bridge: Bridge, root: unknown): Walk {
  if (!isTrackable(root)) {
    throw new ReflexarcError(
      'structure',
      `a root is a module, a variable, or an array or plain object of those${awaitHint(root)}`,
    );
  }
  const objects = new Map([[root, 0]]);
  const indexOf = (object: object) => {
    if (!objects.has(object)) objects.set(object, objects.size);
    return objects.get(object);
  };
  const holders: Walk['holders'] = new Map();
  const nodes = [];
  for (const object of objects.keys()) {
    const tracked = modules.get(object);
    if (tracked && bridgeOf(object) !== bridge) {
      throw new ReflexarcError('session', 'the module belongs to another session');
    }
    const fields = fieldsOf(object);
    for (const [name, child] of fields) {
      holders.set(
        child,
        objects.has(child) || holders.has(child) || tracked?.builtIn.has(name) ? undefined : [object, name],
      );
    }
    const children = fields.map(([, child]) => indexOf(child));
    nodes.push([
      handleOf(object),
      fields.map(([name]) => name),
      children,
      tracked?.wrapped && indexOf(tracked.wrapped),
    ]);
  }
  return { objects, holders, nodes };
}
