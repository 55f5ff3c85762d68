import type { Profile, Session } from 'reflexarc';

import { formatCount } from '../ui/dom';
import { formatMicroseconds, microsecondsPerCall } from '../ui/loop';
import { formatShape } from './format';
import type { Inputs, Model } from './model';
import { note, table } from './parts';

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
      name,
      formatShape(shape),
      `${((100 * ms) / total).toFixed(1)}%`,
    ]);
    return [
      note(
        `${formatMicroseconds(micros)} µs a call · steps: ${formatCount(steps.length)} · planned once, in ${compileMs.toFixed(1)} ms`,
      ),
      table(['step', 'shape', 'share of the time'], rows),
    ];
  } finally {
    plain.dispose();
    profiled.dispose();
  }
}
