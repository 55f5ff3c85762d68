// Runs in the page, whose clock ticks every 5 µs.

const ROUNDS = 10;
const ROUND_MS = 30;
const WARM_UP_MS = 150;
/** Until the idle workers of the entrant before have stopped spinning. */
const REST_MS = 150;
/** Quicker calls are timed in groups that last this long. */
const SAMPLE_MS = 0.1;

async function sample({ step, isAsync }, calls) {
  const start = performance.now();
  for (let i = 0; i < calls; i++) {
    if (isAsync) await step();
    else step();
  }
  return (performance.now() - start) / calls;
}

/** Times each `{ step, isAsync }` in alternating rounds, so that all meet the same machine. Gives microseconds. */
export async function timeTogether(entrants, haveThreads = false) {
  const runs = Object.entries(entrants).map(([name, entrant]) => ({ name, entrant, calls: 1, samples: [] }));
  for (const run of runs) {
    for (const end = performance.now() + WARM_UP_MS; performance.now() < end;) {
      if ((await sample(run.entrant, run.calls)) * run.calls < SAMPLE_MS)
        run.calls = Math.ceil(run.calls * 1.3);
    }
  }
  for (let round = 0; round < ROUNDS; round++) {
    for (const { entrant, calls, samples } of runs) {
      if (haveThreads) await new Promise((rested) => setTimeout(rested, REST_MS));
      // The first calls bring the weights back into cache.
      await sample(entrant, calls);
      const end = performance.now() + ROUND_MS;
      do samples.push(1000 * (await sample(entrant, calls)));
      while (performance.now() < end);
    }
  }
  const summary = ({ name, samples }) => {
    const at = (share) => samples[Math.floor(share * (samples.length - 1))];
    samples.sort((a, b) => a - b);
    return [name, { median: at(0.5), p99: at(0.99) }];
  };
  return Object.fromEntries(runs.map(summary));
}

const CHAINS = 12;

/** A module whose `run(trips, x)` does nothing but CHAINS independent multiply-adds of four lanes a trip. */
function multiplyAddModule(relaxed) {
  const sized = (bytes) => [(bytes.length & 127) | 128, bytes.length >> 7, ...bytes];
  const [get, set, tee] = [0x20, 0x21, 0x22].map((code) => (local) => [code, local]);
  const [splat, add, multiply, multiplyAdd] = [[0x13], [0xe4, 1], [0xe6, 1], [0x85, 2]].map((code) => [
    0xfd,
    ...code,
  ]);
  const [trips, x, factor] = [0, 1, 2];
  const sums = Array.from({ length: CHAINS }, (_, index) => factor + 1 + index);
  const update = relaxed
    ? [get(factor), get(factor), multiplyAdd]
    : [get(factor), multiply, get(factor), add];
  const [loop, end, constant, subtract, branchIf, firstLane] = [
    [3, 0x40],
    0x0b,
    0x41,
    0x6b,
    0x0d,
    [0xfd, 0x1f, 0],
  ];
  const body = [
    [1, CHAINS + 1, 0x7b],
    [get(x), splat, set(factor)],
    sums.map((sum) => [get(sum - 1), get(factor), add, set(sum)]),
    [loop, sums.map((sum) => [get(sum), update, set(sum)])],
    [get(trips), constant, 1, subtract, tee(trips), branchIf, 0, end],
    [get(factor), sums.map((sum) => [get(sum), add]), firstLane, end],
  ].flat(Infinity);
  return Uint8Array.from([
    ...[0, 0x61, 0x73, 0x6d, 1, 0, 0, 0],
    ...[1, ...sized([1, 0x60, 2, 0x7f, 0x7d, 1, 0x7d])],
    ...[3, ...sized([1, 0])],
    ...[7, ...sized([1, 3, ...new TextEncoder().encode('run'), 0, 0])],
    ...[10, ...sized([1, ...sized(body)])],
  ]);
}

/** The GFLOP/s of 128-bit multiply-adds with no loads: more than any product can reach. */
export async function measureCeiling() {
  const trips = 100_000;
  const entrants = {};
  for (const relaxed of [false, true]) {
    const bytes = multiplyAddModule(relaxed);
    if (!WebAssembly.validate(bytes)) continue;
    const { run } = (await WebAssembly.instantiate(bytes)).instance.exports;
    entrants[relaxed] = { step: () => run(trips, 0.5) };
  }
  const times = Object.values(await timeTogether(entrants)).map(({ median }) => median);
  return (8 * CHAINS * trips) / Math.min(...times) / 1000;
}
