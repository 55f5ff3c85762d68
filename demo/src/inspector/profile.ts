import type { Profile, Session } from 'reflexarc';

import { microsecondsPerCall } from '../ui/timing';
import { formatCount, formatMicroseconds } from '../ui/units';
import { formatShape } from './format';
import type { Inputs, Model } from './model';
import { note } from './parts';
import { table } from './table';

/** Repeats a call for this long. A page's clock is coarse, so one call would give no time to most steps. */
function repeatFor(milliseconds: number, call: () => unknown): void {
  const end = performance.now() + milliseconds;
  do call();
  while (performance.now() < end);
}

/** Times callables of its own, so that the state of a recurrent model stays as it is. */
export function measure(session: Session, model: Model, inputs: Inputs): HTMLElement[] {
  const [plain, profiled] = [session.makeCallable(model), session.makeCallable(model, { profile: true })];
  try {
    repeatFor(30, () => plain(inputs));
    const micros = microsecondsPerCall(() => plain(inputs), 20);
    repeatFor(80, () => profiled(inputs));
    const { steps, compileMs } = profiled.profile as Profile;
    const total = steps.reduce((sum, { ms }) => sum + ms, 0) || 1;
    const rows = steps.map(({ name, shape, ms }) => [
      `${((100 * ms) / total).toFixed(1)}%`,
      name,
      formatShape(shape),
    ]);
    return [
      note(
        `${formatMicroseconds(micros)} µs a call · steps: ${formatCount(steps.length)} · planned once, in ${compileMs.toFixed(1)} ms`,
      ),
      table(['time', 'step', 'shape'], rows),
    ];
  } finally {
    plain.dispose();
    profiled.dispose();
  }
}
