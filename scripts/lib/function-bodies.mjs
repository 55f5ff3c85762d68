// Rewrites that change nothing that a function does, but make functions more alike, and so smaller under gzip.
import { withSharedCleanup } from './shared-cleanup.mjs';
import { constantOf, encoded, instruction, listed, OP, readBody } from './wasm-binary.mjs';

const I32 = 0x7f;
/** The index of the global. */
const STACK_POINTER = 0;
/** Locals with the same number in every function. Few functions have this many parameters. */
const LOCALS = { callersStack: 6, keptException: 7, frame: 8 };
/** Locals are declared by these many. */
const BUNDLE = { i32: 16, other: 4 };
/** With more, V8's first compiler clears them in memory at each call, which a small function would feel. */
const FEW_LOCALS = 4;
/** As a power of two. Engines take an alignment only as a hint. */
const WORD_ALIGNMENT = 2;
const SIGNS = { [OP.add]: 1, [OP.subtract]: -1 };

/** @typedef {import('./wasm-binary.mjs').Instruction} Instruction */

/** @type {(candidate: Instruction | undefined, opcode: number, operand?: number) => boolean} */
const is = (candidate, opcode, operand) =>
  candidate?.opcode === opcode && (operand === undefined || candidate.operands[0] === operand);

/** @type {(code: Instruction[]) => boolean} */
const opensFrame = (code) =>
  is(code[0], OP.globalGet, STACK_POINTER) &&
  is(code[1], OP.constant) &&
  is(code[3], OP.localTee) &&
  is(code[4], OP.globalSet, STACK_POINTER);

/**
 * Clean-up code starts by resetting the stack pointer, but runs as well on the deeper stack of the thrower.
 * Where an exception is caught, which is never in a `catch_all`, the reset stays.
 * @param {Instruction[]} code
 */
function withoutStackResets(code) {
  const resetsAfter = (/** @type {number} */ at) =>
    is(code[at], OP.catchAll) &&
    is(code[at + 1], OP.localGet) &&
    is(code[at + 2], OP.globalSet, STACK_POINTER);
  return code.filter((_, at) => !resetsAfter(at - 1) && !resetsAfter(at - 2));
}

/**
 * A function leaves by adding the size of its frame to the stack pointer. This keeps the caller's one instead.
 * @param {Instruction[]} code
 */
function withPlainExits(code) {
  const setsFrame = (/** @type {Instruction} */ next) =>
    is(next, OP.localSet, LOCALS.frame) || is(next, OP.localTee, LOCALS.frame);
  if (code.filter(setsFrame).length > 1) return code;
  const added = (/** @type {number} */ at) =>
    is(code[at], OP.constant) ? (SIGNS[code[at + 1].opcode] ?? NaN) * constantOf(code[at]) : NaN;
  const exitsAt = (/** @type {number} */ at) =>
    is(code[at], OP.localGet, LOCALS.frame) &&
    added(at + 1) === -added(1) &&
    is(code[at + 3], OP.globalSet, STACK_POINTER);
  return code.flatMap((next, at) => {
    if (at === 0) return [next, instruction(OP.localTee, LOCALS.callersStack)];
    if (exitsAt(at)) return [instruction(OP.localGet, LOCALS.callersStack)];
    return exitsAt(at - 1) || exitsAt(at - 2) ? [] : [next];
  });
}

/** @param {Instruction} next */
function withWordAlignment(next) {
  const { opcode, operands } = next;
  const isWide = opcode === OP.loadI64 || opcode === OP.storeI64;
  return isWide && operands[0] > WORD_ALIGNMENT ? instruction(opcode, WORD_ALIGNMENT, operands[1]) : next;
}

/**
 * Locals are numbered after the parameters, so the same code reads differently from function to function.
 * This gives the frame the same number in all, and the other locals those after it, in round counts.
 * @param {number[]} types of the locals
 * @param {number} frame one of them, or -1
 * @param {number} parameterCount
 */
function renumbering(types, frame, parameterCount) {
  const first = Math.max(LOCALS.frame, parameterCount);
  const indices = types.map(() => first);
  let start = parameterCount;
  const groups = [...new Set([I32, ...types])]
    .sort((a, b) => b - a)
    .map((type) => {
      let next = type === I32 ? first + 1 : start;
      for (const local of types.keys()) if (types[local] === type && local !== frame) indices[local] = next++;
      const bundle = type === I32 ? BUNDLE.i32 : BUNDLE.other;
      const count = Math.ceil((next - start) / bundle) * bundle;
      start += count;
      return Buffer.from([...encoded(count), type]);
    });
  return { indices, declaration: listed(groups) };
}

/** @param {{ parameterCount: number, body: Buffer }} original */
export function regularBody({ parameterCount, body }) {
  const { locals, types, code: given } = readBody(body);
  let code = given.map(withWordAlignment);
  const frame = opensFrame(code) ? code[3].operands[0] - parameterCount : -1;
  if (frame < 0 && types.length <= FEW_LOCALS)
    return Buffer.concat([locals, ...code.map(({ bytes }) => bytes)]);

  const { indices, declaration } = renumbering(types, frame, parameterCount);
  code = withoutStackResets(code).map((next) => {
    const { opcode, operands } = next;
    const namesLocal = opcode >= OP.localGet && opcode <= OP.localTee && operands[0] >= parameterCount;
    return namesLocal ? instruction(opcode, indices[operands[0] - parameterCount]) : next;
  });
  if (parameterCount <= LOCALS.keptException) code = withSharedCleanup(code, LOCALS.keptException);
  if (parameterCount <= LOCALS.callersStack && frame >= 0) code = withPlainExits(code);
  return Buffer.concat([declaration, ...code.map(({ bytes }) => bytes)]);
}
