import type { Bridge } from '../bridge.js';
import { ReflexarcError } from '../errors.js';
import { mostThreads, Pool } from './pool.js';

/** A session that is dropped without `close` must not leave its workers behind. */
let abandoned: FinalizationRegistry<Pool> | undefined;

/** How many threads to try for. */
export function threadsFor(wanted: unknown = 1): number {
  if (Number.isInteger(wanted) && (wanted as number) > 0)
    return wanted === 1 ? 1 : Math.min(wanted as number, mostThreads());
  throw new ReflexarcError('structure', `threads: expected a positive integer, got ${String(wanted)}`);
}

/** Starts workers with this module on the session's memory, and has the core share its steps with them. */
export async function startWorkers(bridge: Bridge, module: WebAssembly.Module, count: number): Promise<Pool> {
  const pool = new Pool();
  const { memory } = bridge;
  const assignments = Array.from({ length: count }, () => {
    const [desk, stackTop] = bridge.call('threads.newDesk') as [number, number];
    return { module, memory, desk, stackTop };
  });
  for (const desk of await pool.start(assignments)) bridge.bound.addWorker(pool, desk);
  (abandoned ??= new FinalizationRegistry((left) => left.close())).register(bridge, pool);
  return pool;
}
