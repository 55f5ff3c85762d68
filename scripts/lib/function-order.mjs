// gzip looks back only 32 KB, so a module is about 8% smaller when similar functions lie side by side.
import fs from 'node:fs';

import { run } from './shell.mjs';
import { wasmOpt } from './toolchain.mjs';

const SECTIONS = { custom: 0, import: 2, code: 10 };
const FUNCTION_NAMES = 1;
const FEATURES =
  'simd relaxed-simd exception-handling bulk-memory sign-ext nontrapping-float-to-int mutable-globals reference-types multivalue';

/** The linker puts the most called functions first. Up to this index, a call is one byte shorter. */
const SHORT_INDICES = 128;
/** Similarity counts shared runs of this many bytes, except those that most functions have. */
const RUN = { bytes: 5, mostUsers: 300 };
/** How many bytes of code it takes for a run to lose most of its worth. */
const FADING_BYTES = 6000;

/** @param {Buffer} module */
function readFunctions(module) {
  let at = 8;
  const number = () => {
    for (let value = 0, shift = 0; ; shift += 7) {
      value |= (module[at] & 127) << shift;
      if (module[at++] < 128) return value;
    }
  };
  for (let imported = 0; ;) {
    const [id, size] = [number(), number()];
    const end = at + size;
    if (id === SECTIONS.import) imported = number();
    if (id === SECTIONS.code) {
      const bodies = Array.from({ length: number() }, () => {
        const length = number();
        return module.subarray(at, (at += length));
      });
      return { imported, bodies };
    }
    at = end;
  }
}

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
  return bodies.map(() => {
    let [next, best] = [0, -1];
    for (const index of waiting) {
      const share = scores[index] / (runsOf[index].length + 4);
      if (share > best) [next, best] = [index, share];
    }
    waiting.delete(next);
    const fading = Math.exp(-bodies[next].length / FADING_BYTES);
    for (const index of waiting) scores[index] *= fading;
    for (const users of runsOf[next].filter(({ length }) => length < RUN.mostUsers)) {
      for (const index of users) scores[index] += 1 / users.length;
    }
    return next;
  });
}

/** @type {(value: number) => number[]} */
const encoded = (value) => (value < 128 ? [value] : [(value & 127) | 128, ...encoded(value >> 7)]);
const sized = (/** @type {number[]} */ bytes) => [...encoded(bytes.length), ...bytes];
const text = (/** @type {string} */ name) => sized([...Buffer.from(name)]);

/**
 * Writes the module with its functions reordered, unless that is done already, and gives the new file.
 * @param {string} file a module with no names
 */
export function orderFunctions(file) {
  const [named, ordered] = ['named', 'ordered'].map((kind) => file.replace(/wasm$/, `${kind}.wasm`));
  if (fs.existsSync(ordered) && fs.statSync(ordered).mtimeMs > fs.statSync(file).mtimeMs) return ordered;
  const module = fs.readFileSync(file);
  const { imported, bodies } = readFunctions(module);
  const kept = SHORT_INDICES - imported;
  const ranks = [...bodies.keys()];
  bySimilarity(bodies.slice(kept)).forEach((index, rank) => (ranks[kept + index] = kept + rank));

  // Binaryen does the renumbering. It can sort by name, so each function is named after its rank.
  const names = ranks.flatMap((rank, index) => [
    ...encoded(imported + index),
    ...text(`f${String(rank).padStart(6, '0')}`),
  ]);
  const section = sized([...text('name'), FUNCTION_NAMES, ...sized([...encoded(ranks.length), ...names])]);
  fs.writeFileSync(named, Buffer.concat([module, Buffer.from([SECTIONS.custom, ...section])]));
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
    ...FEATURES.split(' ').map((feature) => `--enable-${feature}`),
  ]);
  return ordered;
}
