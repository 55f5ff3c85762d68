// What `console.log` and `String` say about modules and networks.
import { bridgeOf } from '../bridge.js';
import { nestText } from '../describe.js';
import type { Variable } from '../variable.js';
import { walkFields } from './tracking.js';

const MOST_PATHS = 6;

/** Unlike `namedVariables`, it hands out no values that wait after a restore. */
export function moduleText(module: object, specs: Record<string, unknown> = {}): string {
  const bridge = bridgeOf(module);
  const pairs = bridge.call('module.variables', walkFields(bridge, module).nodes) as [string, Variable][];
  const paths = pairs.slice(0, MOST_PATHS).map(([path]) => path);
  if (pairs.length > MOST_PATHS) paths.push(`and ${String(pairs.length - MOST_PATHS)} more`);
  const parts = Object.entries(specs).flatMap(([name, nest]) => (nest ? `${name}: ${nestText(nest)}` : []));
  return `{ ${[...parts, `variables: [${paths.join(', ')}]`].join(', ')} }`;
}
