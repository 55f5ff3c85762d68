// gzip looks back only 32 KB, so a module is about 8% smaller when similar functions lie side by side.
import fs from 'node:fs';

import { regularBody } from './function-bodies.mjs';
import { withoutRareCleanup } from './rare-cleanup.mjs';
import { run } from './shell.mjs';
import { wasmOpt } from './toolchain.mjs';
import { encoded, functionsOf, listed, SECTIONS, sized, withBodies } from './wasm-binary.mjs';

const FUNCTION_NAMES = 1;
const FEATURE_NAMES =
  'simd relaxed-simd exception-handling bulk-memory sign-ext nontrapping-float-to-int mutable-globals reference-types multivalue';
const FEATURES = FEATURE_NAMES.split(' ').map((feature) => `--enable-${feature}`);
/** As in cmake/wasm.cmake, which says why. */
const PASSES = [
  ...['merge-similar-functions', 'memory-packing', 'local-cse'].map((pass) => `--skip-pass=${pass}`),
  ...['--one-caller-inline-max-function-size=20', '-Oz'],
];
/** An engine compiles each function at its first call, and at first inlines none. This speeds planning for 4 KB. */
const INLINE_TINY_FUNCTIONS = '--always-inline-max-function-size=7';

/** The linker puts the most called functions first. Up to this index, a call is one byte shorter. */
const SHORT_INDICES = 128;
/** Similarity counts shared runs of this many bytes, except those that most functions have. */
const RUN = { bytes: 6, mostUsers: 1000 };
/** How many bytes of code it takes for a run to lose most of its worth. */
const FADING_BYTES = 20_000;
/** What it costs to have a function at all, in runs. */
const OVERHEAD = 20;
/** A run that more functions have is likelier to be near anyway: it counts as their number to this power. */
const RARITY = -0.3;

/**
 * Their indices, each followed by the one that has most in common with those just placed.
 * @param {Buffer[]} bodies
 */
function bySimilarity(bodies) {
  /** @type {Map<number, number[]>} */
  const usersOf = new Map();
  const runsOf = bodies.map((body, index) => {
    const runs = new Set(
      Array.from({ length: body.length - RUN.bytes + 1 }, (_, at) => body.readUIntLE(at, RUN.bytes)),
    );
    return [...runs].map((bytes) => {
      const users = usersOf.get(bytes) ?? [];
      usersOf.set(bytes, users);
      users.push(index);
      return users;
    });
  });
  const scores = new Float64Array(bodies.length);
  const waiting = new Set(bodies.keys());
  /** @type {Map<number[], number>} */
  const lastSeen = new Map();
  let position = 0;
  return bodies.map(() => {
    let [next, best] = [0, -1];
    for (const index of waiting) {
      const share = scores[index] / (runsOf[index].length + OVERHEAD);
      if (share > best) [next, best] = [index, share];
    }
    waiting.delete(next);
    position += bodies[next].length;
    const fading = Math.exp(-bodies[next].length / FADING_BYTES);
    for (const index of waiting) scores[index] *= fading;
    for (const users of runsOf[next].filter(({ length }) => length < RUN.mostUsers)) {
      const worthLeft = Math.exp(((lastSeen.get(users) ?? -Infinity) - position) / FADING_BYTES);
      const gain = (1 - worthLeft) * users.length ** RARITY;
      lastSeen.set(users, position);
      for (const index of users) scores[index] += gain;
    }
    return next;
  });
}

const text = (/** @type {string} */ name) => sized(Buffer.from(name));
/** @type {(module: Buffer) => Buffer} */
const regular = (module) => withBodies(module, functionsOf(module).functions.map(regularBody));

/**
 * The names of its functions, by index, from the link's symbol map.
 * @param {string} symbols
 */
function namesOf(symbols) {
  const lines = fs.readFileSync(symbols, 'utf8').trim().split('\n');
  const unescaped = (/** @type {string} */ name) =>
    name.replace(/\\([0-9a-f]{2})/g, (_, code) => String.fromCharCode(parseInt(code, 16)));
  return lines.map((line) => unescaped(line.slice(line.indexOf(':') + 1)));
}

/**
 * Writes the module with its functions reordered and regular, unless that is done already, and gives the new file.
 * @param {string} file a module with no names
 * @param {boolean} [isAddOn]
 */
export function orderFunctions(file, isAddOn = false) {
  const [named, ordered] = ['named', 'ordered'].map((kind) => file.replace(/wasm$/, `${kind}.wasm`));
  if (fs.existsSync(ordered) && fs.statSync(ordered).mtimeMs > fs.statSync(file).mtimeMs) return ordered;
  const symbols = isAddOn ? `${file}.symbols` : file.replace(/wasm$/, 'js.symbols');
  fs.writeFileSync(named, withoutRareCleanup(fs.readFileSync(file), namesOf(symbols), isAddOn));
  run(wasmOpt(), [named, '-o', named, ...(isAddOn ? [] : [INLINE_TINY_FUNCTIONS]), ...PASSES, ...FEATURES]);
  const module = fs.readFileSync(named);
  const { imported, functions } = functionsOf(module);
  const bodies = functions.map(regularBody);
  const kept = SHORT_INDICES - imported;
  const ranks = [...bodies.keys()];
  bySimilarity(bodies.slice(kept)).forEach((index, rank) => (ranks[kept + index] = kept + rank));

  // Binaryen does the renumbering. It can sort by name, so each function is named after its rank.
  const names = ranks.map((rank, index) =>
    Buffer.from([...encoded(imported + index), ...text(`f${String(rank).padStart(6, '0')}`)]),
  );
  const section = sized(Buffer.concat([text('name'), Buffer.of(FUNCTION_NAMES), sized(listed(names))]));
  fs.writeFileSync(named, Buffer.concat([module, Buffer.of(SECTIONS.custom), section]));
  run(wasmOpt(), [
    ...[
      named,
      '-o',
      ordered,
      '--reorder-functions-by-name',
      '--strip-debug',
      '--optimize-level=2',
      '--shrink-level=1',
    ],
    ...FEATURES,
  ]);
  fs.writeFileSync(ordered, regular(fs.readFileSync(ordered)));
  return ordered;
}
