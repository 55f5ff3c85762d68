// Reads and writes as much of WebAssembly's binary format as the build needs.

export const SECTIONS = { custom: 0, type: 1, import: 2, function: 3, code: 10, data: 11 };

export const OP = {
  ...{ block: 0x02, loop: 0x03, if: 0x04, else: 0x05, end: 0x0b, br: 0x0c, brTable: 0x0e },
  ...{ try: 0x06, catch: 0x07, throw: 0x08, rethrow: 0x09, delegate: 0x18, catchAll: 0x19 },
  ...{ call: 0x10, callIndirect: 0x11, drop: 0x1a },
  ...{ localGet: 0x20, localSet: 0x21, localTee: 0x22, globalGet: 0x23, globalSet: 0x24 },
  ...{ loadI64: 0x29, firstStore: 0x36, storeI64: 0x37, lastStore: 0x3e },
  ...{ constant: 0x41, add: 0x6a, subtract: 0x6b, bulk: 0xfc, simd: 0xfd },
};

/** @type {(value: number) => number[]} */
export const encoded = (value) => (value < 128 ? [value] : [(value & 127) | 128, ...encoded(value >> 7)]);
/** @type {(bytes: Uint8Array) => Buffer} */
export const sized = (bytes) => Buffer.concat([Buffer.from(encoded(bytes.length)), bytes]);
/** @type {(items: Uint8Array[]) => Buffer} */
export const listed = (items) => Buffer.concat([Buffer.from(encoded(items.length)), ...items]);

export class Reader {
  at = 0;

  /** @param {Buffer} bytes */
  constructor(bytes) {
    this.bytes = bytes;
  }

  get isDone() {
    return this.at >= this.bytes.length;
  }

  number() {
    for (let value = 0, shift = 0; ; shift += 7) {
      value |= (this.bytes[this.at] & 127) << shift;
      if (this.bytes[this.at++] < 128) return value;
    }
  }

  /** @param {number} [length] by default, the number that comes first */
  take(length = this.number()) {
    return this.bytes.subarray(this.at, (this.at += length));
  }

  /**
   * @template T
   * @param {(index: number) => T} item
   */
  list(item) {
    return Array.from({ length: this.number() }, (_, index) => item(index));
  }
}

const HEADER_BYTES = 8;

/** @param {Buffer} module */
function sectionsOf(module) {
  const reader = new Reader(module.subarray(HEADER_BYTES));
  const sections = [];
  while (!reader.isDone) sections.push({ id: reader.number(), content: reader.take() });
  return sections;
}

/**
 * Its functions, and how many imported ones come before them. It must import nothing else.
 * @param {Buffer} module
 */
export function functionsOf(module) {
  const sections = sectionsOf(module);
  const [types, imports, declared, code] = [
    SECTIONS.type,
    SECTIONS.import,
    SECTIONS.function,
    SECTIONS.code,
  ].map((wanted) => new Reader(sections.find(({ id }) => id === wanted)?.content ?? Buffer.of(0)));
  const parameterCounts = types.list(() => {
    const [, parameters] = [types.number(), types.take(), types.take()];
    return parameters.length;
  });
  const typeOf = declared.list(() => declared.number());
  return {
    imported: imports.number(),
    functions: code.list((index) => ({ parameterCount: parameterCounts[typeOf[index]], body: code.take() })),
  };
}

/**
 * @param {Buffer} module
 * @param {number} section
 * @param {Buffer} replacement
 */
function withSection(module, section, replacement) {
  const sections = sectionsOf(module).flatMap(({ id, content }) => [
    Buffer.of(id),
    sized(id === section ? replacement : content),
  ]);
  return Buffer.concat([module.subarray(0, HEADER_BYTES), ...sections]);
}

/** @type {(module: Buffer, bodies: Buffer[]) => Buffer} */
export const withBodies = (module, bodies) => withSection(module, SECTIONS.code, listed(bodies.map(sized)));
/** @type {(module: Buffer) => Buffer} */
export const withoutData = (module) => withSection(module, SECTIONS.data, listed([]));

/**
 * Rows of a first opcode, a last one, and how many numbers and then bytes follow each.
 * @typedef {[number, number, number, number][]} Immediates
 */
/** @type {Immediates} */
const PLAIN = [
  [0x02, 0x04, 1, 0], // blocks
  [0x06, 0x09, 1, 0], // exceptions
  [0x0c, 0x0d, 1, 0], // branches
  [0x10, 0x10, 1, 0], // call
  [0x11, 0x11, 2, 0], // call_indirect
  [0x18, 0x18, 1, 0], // delegate
  [0x20, 0x24, 1, 0], // variables
  [0x28, 0x3e, 2, 0], // loads and stores
  [0x3f, 0x42, 1, 0], // the size of memory, and integers
  [0x43, 0x43, 0, 4], // f32.const
  [0x44, 0x44, 0, 8], // f64.const
];
/** @type {Record<number, Immediates | undefined>} */
const PREFIXED = {
  0xfc: [
    [0x0a, 0x0a, 2, 0], // memory.copy
    [0x0b, 0x0b, 1, 0], // memory.fill
  ],
  0xfd: [
    [0x00, 0x0b, 2, 0], // loads and stores
    [0x0c, 0x0d, 0, 16], // v128.const and shuffle
    [0x15, 0x22, 0, 1], // lanes
    [0x54, 0x5b, 2, 1], // loads and stores of a lane
    [0x5c, 0x5d, 2, 0], // loads that fill with zeros
  ],
};

/** @typedef {{ opcode: number, operands: number[], bytes: Uint8Array }} Instruction */

/**
 * @param {Reader} reader
 * @returns {Instruction}
 */
function readInstruction(reader) {
  const start = reader.at;
  const [opcode] = reader.take(1);
  const prefixed = PREFIXED[opcode];
  const code = prefixed ? reader.number() : opcode;
  const [, , numbers, bytes] =
    (prefixed ?? PLAIN).find(([first, last]) => first <= code && code <= last) ?? [];
  const count = opcode === OP.brTable ? reader.number() + 1 : (numbers ?? 0);
  const operands = Array.from({ length: count }, () => reader.number());
  reader.take(bytes ?? 0);
  return { opcode, operands, bytes: reader.bytes.subarray(start, reader.at) };
}

/**
 * A function's locals, as they are declared and as the type of each, and its instructions.
 * @param {Buffer} body
 */
export function readBody(body) {
  const reader = new Reader(body);
  /** @type {number[]} */
  const types = reader.list(() => Array(reader.number()).fill(reader.number())).flat();
  const locals = body.subarray(0, reader.at);
  const code = [];
  while (!reader.isDone) code.push(readInstruction(reader));
  return { locals, types, code };
}

/** @type {(opcode: number, ...operands: number[]) => Instruction} */
export const instruction = (opcode, ...operands) => ({
  opcode,
  operands,
  bytes: Buffer.from([opcode, ...operands.flatMap(encoded)]),
});

/**
 * The value of an `i32.const`, whose operand has a sign.
 * @param {Instruction} constant
 */
export function constantOf({ operands, bytes }) {
  const spareBits = Math.max(0, 32 - 7 * (bytes.length - 1));
  return (operands[0] << spareBits) >> spareBits;
}
