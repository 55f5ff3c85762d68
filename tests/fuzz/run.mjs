// Usage: node tests/fuzz/run.mjs [--seconds N] [TARGET...]
// Without --seconds, a brief run from a fixed seed. With it, what each run finds is kept for the next.
import fs from 'node:fs';
import path from 'node:path';
import { parseArgs } from 'node:util';

import { buildTargets } from '../../scripts/lib/cmake.mjs';
import { onAllCores, outcomeOf } from '../../scripts/lib/shell.mjs';
import { executableOf, seedsOf, TARGETS } from './seeds.mjs';

/** All seeds run in any case. The time bounds the importers, where one input can take a tenth of a second. */
const BRIEF = ['-seed=1', '-runs=1000', '-max_total_time=8'];

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { seconds: { type: 'string' } },
});
const targets = positionals.length > 0 ? positionals : TARGETS;
const folder = buildTargets('fuzz', [...new Set(targets.map(executableOf))]);

await onAllCores(targets, async (target) => {
  const corpus = path.join(folder, values.seconds ? 'corpus' : 'brief', target);
  if (!values.seconds) fs.rmSync(corpus, { recursive: true, force: true });
  fs.mkdirSync(corpus, { recursive: true });
  const seeds = seedsOf(target);
  if (seeds.length === 0) throw new Error(`${target} has no seeds`);
  seeds.forEach((seed, index) => fs.writeFileSync(path.join(corpus, `seed-${index}`), seed));

  const length = values.seconds ? [`-max_total_time=${values.seconds}`] : BRIEF;
  const { hasPassed, stderr } = await outcomeOf(
    path.join(folder, executableOf(target)),
    [
      corpus,
      ...length,
      '-timeout=60',
      '-verbosity=0',
      '-print_final_stats=1',
      `-artifact_prefix=${folder}/${target}-`,
    ],
    { ...process.env, REFLEXARC_FUZZ_TARGET: target },
  );
  const runs = /executed_units: (\d+)/.exec(stderr)?.[1];
  console.log(hasPassed ? `${target}: ${runs} inputs, no fault` : `${target} FAILED\n${stderr}`);
  if (!hasPassed) process.exitCode = 1;
});
