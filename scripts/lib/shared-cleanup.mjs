// The compiler writes each destructor call twice, once for an exception and once for the way out:
//
//   try A catch_all D rethrow end D    becomes    try A catch (keep it) end D (throw it if one was kept)
//
// Calls between the `end` and the second D move into the `try`, which changes nothing since they cannot throw.
import { instruction, OP } from './wasm-binary.mjs';

/** @typedef {import('./wasm-binary.mjs').Instruction} Instruction */
/**
 * An instruction. One that opens a block has its arms, each with the instruction that ends it.
 * @typedef {Instruction & { arms?: { items: Item[], end: Instruction }[], isTarget?: boolean }} Item
 */

const NO_RESULT = 0x40;
/** The tag of C++ exceptions, which is the only one. */
const TAG = 0;

/**
 * @param {Instruction[]} code
 * @returns {Item[]} the function's own block, without its `end`
 */
function nested(code) {
  /** @type {Required<Item>[]} */
  const open = [{ ...instruction(OP.block), arms: [], isTarget: false }];
  /** @type {Item[][]} */
  const lists = [[]];
  for (const next of code.slice(0, -1)) {
    const { opcode, operands } = next;
    const closes = opcode === OP.end || opcode === OP.delegate;
    if (closes || [OP.else, OP.catch, OP.catchAll].includes(opcode)) {
      open[0].arms.push({ items: lists[0], end: next });
      lists[0] = [];
      if (closes) [open, lists].forEach((stack) => stack.shift());
    } else if (opcode >= OP.block && opcode <= OP.try) {
      open.unshift({ ...next, arms: [], isTarget: false });
      lists[0].push(open[0]);
      lists.unshift([]);
    } else {
      if (opcode >= OP.br && opcode <= OP.brTable) for (const depth of operands) open[depth].isTarget = true;
      lists[0].push(next);
    }
  }
  return lists[0];
}

/** @type {(items: Item[]) => Instruction[]} */
const flat = (items) =>
  items.flatMap((item) => [item, ...(item.arms ?? []).flatMap(({ items, end }) => [...flat(items), end])]);

/**
 * How many instructions the destructor call at `start` has, and its function; 0 if there is none.
 * @param {Item[]} items
 * @param {number} start
 */
function callAt(items, start) {
  const hasAt = (/** @type {number} */ at, /** @type {number[]} */ ...opcodes) =>
    opcodes.includes(items[at]?.opcode);
  const call = start + (hasAt(start + 1, OP.constant) && hasAt(start + 2, OP.add, OP.subtract) ? 3 : 1);
  if (!hasAt(start, OP.localGet) || !hasAt(call, OP.call)) return { length: 0, kind: '' };
  const drops = hasAt(call + 1, OP.drop);
  return { length: call + (drops ? 2 : 1) - start, kind: `${items[call].operands[0]} ${drops}` };
}

/**
 * The kinds of the calls that make up these items; undefined if there is anything else.
 * @param {Item[]} items
 */
function callsIn(items) {
  const kinds = [];
  for (let at = 0; at < items.length;) {
    const { length, kind } = callAt(items, at);
    if (length === 0) return undefined;
    kinds.push(kind);
    at += length;
  }
  return kinds;
}

/**
 * The destructor calls of a `try` that only cleans up.
 * @param {Item} item
 */
function cleanupOf({ opcode, operands, arms = [] }) {
  if (opcode !== OP.try || operands[0] !== NO_RESULT || arms[0].end.opcode !== OP.catchAll) return undefined;
  const last = arms[1].items.at(-1);
  const calls = arms[1].items.slice(0, -1);
  return last?.opcode === OP.rethrow && last.operands[0] === 0 && callsIn(calls)?.length ? calls : undefined;
}

/**
 * @param {Instruction[]} code
 * @param {number} kept a local that nothing else uses
 */
export function withSharedCleanup(code, kept) {
  const items = nested(code);
  // What clean-up code calls without a `try` of its own cannot throw.
  const cannotThrow = new Set(flat(items).flatMap((item) => callsIn(cleanupOf(item) ?? []) ?? []));
  const throwKept = [
    ...[instruction(OP.localGet, kept), instruction(OP.if, NO_RESULT), instruction(OP.localGet, kept)],
    ...[
      instruction(OP.constant, 0),
      instruction(OP.localSet, kept),
      instruction(OP.throw, TAG),
      instruction(OP.end),
    ],
  ];

  /** @type {(list: Item[], start: number, cleanup: Item[]) => number} where it comes again, or -1 */
  function findAgain(list, start, cleanup) {
    for (let at = start; ; at += callAt(list, at).length) {
      if (cleanup.every(({ bytes }, i) => list[at + i] && Buffer.compare(bytes, list[at + i].bytes) === 0))
        return at;
      if (!cannotThrow.has(callAt(list, at).kind)) return -1;
    }
  }

  /** @param {Item[]} list */
  function share(list) {
    for (let at = 0; at < list.length; at++) {
      const { arms = [], isTarget } = list[at];
      const cleanup = cleanupOf(list[at]);
      const again = cleanup && !isTarget ? findAgain(list, at + 1, cleanup) : -1;
      if (cleanup && again >= 0) {
        arms[0].items.push(...list.splice(at + 1, again - at - 1));
        arms[0].end = instruction(OP.catch, TAG);
        arms[1].items = [instruction(OP.localSet, kept)];
        list.splice(at + 1 + cleanup.length, 0, ...throwKept);
      }
      for (const { items } of arms) share(items);
      // Throwing just to be caught and kept again is the same as going on.
      if (again >= 0 && arms[0].items.at(-1) === throwKept.at(-1)) arms[0].items.length -= throwKept.length;
    }
  }

  share(items);
  return [...flat(items), instruction(OP.end)];
}
