// Two rewrites that change nothing that a function does, and make a module about 3% smaller under gzip.
import { withSharedCleanup } from './shared-cleanup.mjs';
import { encoded, listed, readInstruction, Reader } from './wasm-binary.mjs';

const OPCODES = { catchAll: 0x19, localGet: 0x20, localTee: 0x22, globalGet: 0x23, globalSet: 0x24 };
const I32 = 0x7f;
/** The index of the global. */
const STACK_POINTER = 0;
/** The local that holds the address of the frame. Few functions have this many parameters. */
const FRAME = 8;

/** @typedef {import('./wasm-binary.mjs').Instruction} Instruction */

/**
 * Clean-up code starts by resetting the stack pointer, but runs as well on the deeper stack of the thrower.
 * Where an exception is caught, which is never in a `catch_all`, the reset stays.
 * @param {Instruction[]} code
 */
function withoutStackResets(code) {
  const resetsAfter = (/** @type {number} */ at) =>
    code[at]?.opcode === OPCODES.catchAll &&
    code[at + 1].opcode === OPCODES.localGet &&
    code[at + 2].opcode === OPCODES.globalSet &&
    code[at + 2].operands[0] === STACK_POINTER;
  return code.filter((_, at) => !resetsAfter(at - 1) && !resetsAfter(at - 2));
}

/** @param {number[]} types */
function declarationOf(types) {
  const starts = [...types.keys()].filter((at) => types[at] !== types[at - 1]);
  return listed(
    starts.map((start, run) =>
      Buffer.from([...encoded((starts[run + 1] ?? types.length) - start), types[start]]),
    ),
  );
}

/**
 * Locals are numbered after the parameters, so the same code reads differently from function to function.
 * This gives the frame the same number in all, and the other locals those after it.
 * @param {{ parameterCount: number, body: Buffer }} original
 */
export function regularBody({ parameterCount, body }) {
  const reader = new Reader(body);
  /** @type {number[]} */
  const types = reader.list(() => Array(reader.number()).fill(reader.number())).flat();
  if (types.length === 0) return body;
  const code = [];
  while (!reader.isDone) code.push(readInstruction(reader));

  const opensFrame = code[0].opcode === OPCODES.globalGet && code[3]?.opcode === OPCODES.localTee;
  const frame = opensFrame ? code[3].operands[0] - parameterCount : -1;
  const others = [...types.keys()].filter((local) => local !== frame);
  const first = Math.max(FRAME, parameterCount);
  const indices = types.map((_, local) => first + 1 + others.indexOf(local));
  const declared = [
    ...Array(first - parameterCount).fill(I32),
    types[frame] ?? I32,
    ...others.map((local) => types[local]),
  ];
  const renumbered = withoutStackResets(code).map((instruction) => {
    const { opcode, operands } = instruction;
    if (opcode < OPCODES.localGet || opcode > OPCODES.localTee || operands[0] < parameterCount)
      return instruction;
    return {
      ...instruction,
      bytes: Buffer.from([opcode, ...encoded(indices[operands[0] - parameterCount])]),
    };
  });
  const shared = parameterCount < FRAME ? withSharedCleanup(renumbered, FRAME - 1) : renumbered;
  return Buffer.concat([declarationOf(declared), ...shared.map(({ bytes }) => bytes)]);
}
