// Usage: node tests/bench/storage.mjs FILE...
// The size and the error that each storage of weights brings to compiled models. docs/compiling.md has the method.
import { createSession } from '../../dist/index.js';
import { loadSync } from '../../dist/run.js';

const CALLS = 200;
const STORAGES = ['float16', 'int8'];

let seed = 1;
const uniform = () => ((seed = Math.imul(seed, 1664525) + 1013904223) >>> 0) / 2 ** 32;

function noiseFor({ dtype, shape: declared }) {
  const shape = declared.map((size) => size ?? 1);
  const draw = () =>
    dtype === 'uint8' ? Math.floor(256 * uniform()) : dtype.startsWith('float') ? 2 * uniform() - 1 : 0;
  return { shape, data: Array.from({ length: shape.reduce((a, b) => a * b, 1) }, draw) };
}

/** The worst of the outputs: for floats the RMS of the error over that of the values, else the share that differs. */
function errorOf(results, exact) {
  const valuesOf = (calls, name) =>
    calls.flatMap((call) => Array.from(call[name].data ?? [call[name]], Number));
  const errors = Object.entries(exact[0]).map(([name, { dtype = 'float32' }]) => {
    const [got, wanted] = [valuesOf(results, name), valuesOf(exact, name)];
    if (!dtype.startsWith('float')) return got.filter((value, i) => value !== wanted[i]).length / got.length;
    const energy = (values) => values.reduce((sum, value) => sum + value * value, 0);
    return Math.sqrt(energy(got.map((value, i) => value - wanted[i])) / energy(wanted)) || 0;
  });
  return `${Number((100 * Math.max(...errors)).toPrecision(2))}%`;
}

console.log(`| file | KB | ${STORAGES.map((storage) => `${storage}: KB | error`).join(' | ')} |`);
console.log(`| --- |${' ---: |'.repeat(1 + 2 * STORAGES.length)}`);
for (const file of process.argv.slice(2)) {
  const session = await createSession();
  const act = session.makeCallable(await session.load(file));
  const specs = Object.entries(act.inputSpec);
  const calls = Array.from({ length: CALLS }, () =>
    Object.fromEntries(specs.map(([name, spec]) => [name, noiseFor(spec)])),
  );
  const run = async (weights) => {
    const bytes = await session.compile(act, { weights, examples: calls.slice(0, 1) });
    const model = loadSync(bytes, { seed: 0 });
    return { kilobytes: Math.round(bytes.length / 1000), results: calls.map((call) => model(call)) };
  };
  const exact = await run('float32');
  const cells = [file, exact.kilobytes];
  for (const storage of STORAGES) {
    const { kilobytes, results } = await run(storage);
    cells.push(kilobytes, errorOf(results, exact.results));
  }
  console.log(`| ${cells.join(' | ')} |`);
  session.close();
}
