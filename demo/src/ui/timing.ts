/** A page's clock is too coarse for one call, so this times as many as fill a few milliseconds. */
export function microsecondsPerCall(call: () => unknown, milliseconds = 2): number {
  const start = performance.now();
  for (let calls = 0, batch = 1; ; batch *= 2) {
    for (let i = 0; i < batch; i++) call();
    calls += batch;
    const elapsed = performance.now() - start;
    if (elapsed >= milliseconds) return (1000 * elapsed) / calls;
  }
}

/** An engine optimises a function only after many calls, so this many samples come first, one a frame. */
const WARM_UP = 30;
const KEPT = 5;
const INTERVAL_MS = 400;

/** Keeps timing a call, and shows the median of the last few samples. */
export class CallMeter {
  private samples: number[] = [];
  private taken = 0;
  private due = 0;

  constructor(
    private readonly call: () => unknown,
    private readonly show: (micros: number) => void,
  ) {}

  get isWarm(): boolean {
    return this.taken >= WARM_UP;
  }

  /** Call it once a frame. */
  tick(now: number): void {
    if (now < this.due) return;
    this.samples = [...this.samples, microsecondsPerCall(this.call)].slice(-KEPT);
    this.taken++;
    if (this.isWarm) this.due = now + INTERVAL_MS;
    if (this.isWarm || this.taken % (2 * KEPT) === 0)
      this.show(this.samples.toSorted((a, b) => a - b)[KEPT >> 1]);
  }
}
