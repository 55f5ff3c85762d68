import { isScalar } from './arrays.js';
import type { Bridge } from './bridge.js';
import { loopOps } from './loops.js';
import { isVariableSet, variablesOf } from './nn/trained.js';
import { MULTIPLE, SINGLE } from './op-names.js';
import type { Ops } from './op-types.js';
import { bridgeAmong, looseValue, Value, withoutSession } from './value.js';
import { Variable } from './variable.js';

const ALIASES = {
  clip: 'clamp',
  concat: 'cat',
  constant: 'tensor',
  broadcastTo: 'expand',
  notEqual: 'ne',
  less: 'lt',
  lessEqual: 'le',
  greater: 'gt',
  greaterEqual: 'ge',
};

type Operator = (...args: unknown[]) => unknown;

function bridgeFor(name: string, operands: unknown[]): Bridge {
  const bridge = bridgeAmong(operands);
  if (!bridge) throw withoutSession(name);
  return bridge;
}

function single(name: string): Operator {
  return (...args) => bridgeAmong(args)?.call('op', name, args) ?? looseValue(name, args);
}

function extremum(ofTwo: string, alongAxes: string): Operator {
  return (...args) =>
    single(args[1] instanceof Value || args[1] instanceof Variable ? ofTwo : alongAxes)(...args);
}

function makeOps(): Ops {
  const all: Record<string, Operator> = {
    ...loopOps,
    max: extremum('maximum', 'amax'),
    min: extremum('minimum', 'amin'),
    after(first, build) {
      if (Array.isArray(first) && first.length === 0) return (build as Operator)();
      return bridgeFor('after', [first]).call('after', first, build);
    },
    cond(predicate, whenTrue, whenFalse) {
      if (isScalar(predicate)) return ((predicate ? whenTrue : whenFalse) as Operator)();
      return bridgeFor('cond', [predicate]).call('cond', predicate, whenTrue, whenFalse);
    },
    gradients(y, wrt, options) {
      if (isVariableSet(wrt)) {
        const trained = (variablesOf(wrt) ?? []).filter(
          (item) => !(item instanceof Variable) || item.trainable,
        );
        const slopes = bridgeFor('gradients', [y, trained]).call(
          'gradients',
          y,
          trained,
          options,
        ) as unknown[];
        return new Map(trained.map((variable, index) => [variable, slopes[index]]));
      }
      const found = bridgeFor('gradients', [y, wrt]).call('gradients', y, wrt, options);
      return wrt === undefined || wrt === null ? new Map(found as [Variable, Value][]) : found;
    },
  };
  for (const name of SINGLE.split(/\s/)) all[name] = single(name);
  for (const [alias, name] of Object.entries(ALIASES)) all[alias] = single(name);
  for (const name of MULTIPLE.split(/\s/))
    all[name] = (...args) => bridgeFor(name, args).call('op', name, args);
  return Object.freeze(all) as unknown as Ops;
}

export const ops: Ops = /* @__PURE__ */ makeOps();
