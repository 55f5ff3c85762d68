// Code that frees temporaries as an exception passes is a tenth of the module. This drops two parts of it:
// - what frees strings, lists and Values, where only a small allocation can fail. A tensor's is no small one.
// - what frees strings and lists of numbers, in functions that build graphs.
// Those temporaries then stay allocated until the session closes. Clean-up that does anything else always stays.
import { Failure } from './shell.mjs';
import { functionsOf, OP, readBody, withBodies } from './wasm-binary.mjs';

/** @typedef {import('./wasm-binary.mjs').Instruction} Instruction */

const THROWS_ONLY_FOR_MEMORY = [
  /^operator new|__throw_length_error|__throw_bad_array_new_length/,
  /::~|::destroyItems/,
  /VectorStorage::(reserve|extend)/,
  /Vector<(long long|reflexarc::Value|std::\w+::basic_string<[^(]*)>::(Vector|push_back|fill)\(/,
];
const DESTRUCTOR = /::~|::destroyItems/;
const CONTAINER = /^std::\w+::basic_string</;
const FREES_BUFFER = /^operator delete/;
const FREES_BUFFER_OR_VALUE = /^operator delete|^reflexarc::Value::~Value/;
const FREES_ANYTHING = /^operator delete|::~(shared_ptr|__policy_func)\b|::__release_shared/;
const BUILDS_GRAPHS =
  /^(?!.*(Callable|bindings::)).*reflexarc::((ops|fusion|nn|models|sb3)::|Backward|Batched|Node const&|OpCall)/;

/**
 * @param {Instruction[]} code
 * @param {(body: Instruction[], cleanup: Instruction[]) => boolean} isDropped
 */
function without(code, isDropped) {
  /** @type {Instruction[]} */
  const kept = [];
  /** @type {{ start: number, cleanup?: number, mustStay?: boolean }[]} */
  const open = [{ start: 0 }];
  for (const next of code) {
    const { opcode, operands } = next;
    if ([OP.block, OP.loop, OP.if, OP.try].includes(opcode)) open.unshift({ start: kept.length });
    if (opcode === OP.catch) open[0].mustStay = true;
    if (opcode === OP.catchAll) open[0].cleanup = kept.length;
    if (opcode === OP.delegate) open[operands[0] + 1].mustStay = true;
    const {
      start = 0,
      cleanup,
      mustStay,
    } = (opcode === OP.end || opcode === OP.delegate ? open.shift() : {}) ?? {};
    const goesOn = kept.at(-1)?.opcode === OP.rethrow && kept.at(-1)?.operands[0] === 0;
    if (cleanup && !mustStay && goesOn && isDropped(kept.slice(start, cleanup), kept.slice(cleanup))) {
      kept.length = cleanup;
      kept[start] = {
        ...kept[start],
        opcode: OP.block,
        bytes: Buffer.of(OP.block, ...kept[start].bytes.subarray(1)),
      };
    }
    kept.push(next);
  }
  return kept;
}

/**
 * @param {Buffer} module
 * @param {string[]} names of its functions, by index
 * @param {boolean} isDisposable whether an instance is dropped after one use, so that it need free nothing
 */
export function withoutRareCleanup(module, names, isDisposable) {
  // A rename in C++ would otherwise only make the download larger.
  const unused = [...THROWS_ONLY_FOR_MEMORY, BUILDS_GRAPHS].find(
    (pattern) => !names.some((name) => pattern.test(name)),
  );
  if (unused && !isDisposable) throw new Failure(`No function's name matches ${unused} any more.`);
  const { imported, functions } = functionsOf(module);
  const all = functions.map(({ body }) => readBody(body));
  /** The least set of functions that holds each one that passes the test, given the set. */
  const closure = (
    /** @type {(code: Instruction[], name: string, found: Set<number>) => boolean} */ belongs,
  ) => {
    const found = new Set();
    for (let count = -1; count < found.size;) {
      count = found.size;
      all.forEach(
        ({ code }, own) => belongs(code, names[imported + own], found) && found.add(imported + own),
      );
    }
    return found;
  };
  const calls =
    (/** @type {Set<number>} */ callees) =>
    (/** @type {Instruction} */ { opcode, operands }) =>
      opcode === OP.call && callees.has(operands[0]);
  const canFail = (/** @type {Instruction[]} */ code, /** @type {Set<number>} */ failing) =>
    code.some(calls(failing)) || code.some(({ opcode }) => opcode === OP.throw || opcode === OP.callIndirect);
  const callsOnly = (/** @type {Instruction[]} */ code, /** @type {Set<number>} */ callees) =>
    code.filter(({ opcode }) => opcode === OP.call || opcode === OP.callIndirect).every(calls(callees));
  const stores = (/** @type {Instruction} */ { opcode }) =>
    opcode === OP.bulk || opcode === OP.simd || (opcode >= OP.firstStore && opcode <= OP.lastStore);

  const failing = closure(
    (code, name, found) =>
      !THROWS_ONLY_FOR_MEMORY.some((pattern) => pattern.test(name)) && canFail(code, found),
  );
  // A destructor of the project's own that writes to memory may be putting something back.
  const [freeingBuffers, freeingValues] = [
    FREES_BUFFER,
    isDisposable ? FREES_ANYTHING : FREES_BUFFER_OR_VALUE,
  ].map((frees) =>
    closure(
      (code, name, found) =>
        frees.test(name) ||
        (DESTRUCTOR.test(name) && callsOnly(code, found) && (CONTAINER.test(name) || !code.some(stores))),
    ),
  );
  const bodies = all.map(({ locals, code }, own) => {
    const buildsGraphs = BUILDS_GRAPHS.test(names[imported + own]);
    const kept = without(code, (body, cleanup) => {
      if (cleanup.some(stores) || !callsOnly(cleanup, freeingValues)) return false;
      return isDisposable || (buildsGraphs && callsOnly(cleanup, freeingBuffers)) || !canFail(body, failing);
    });
    return Buffer.concat([locals, ...kept.map(({ bytes }) => bytes)]);
  });
  return withBodies(module, bodies);
}
