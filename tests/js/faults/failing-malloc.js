// Makes the built wasm modules run out of memory at a chosen point, with no hook in the library.
const fs = require('node:fs');
const path = require('node:path');
const { createSession } = require('reflexarc');

/** Where the countdown lies. Emscripten leaves the first kilobyte unused. */
const COUNTER = 512;
const SECTION = { type: 1, import: 2, function: 3, memory: 5, export: 7, code: 10 };

function leb(value) {
  return value < 128 ? [value] : [(value & 127) | 128, ...leb(value >>> 7)];
}

function reader(bytes, at = 0) {
  const number = () => {
    const byte = bytes[at++];
    return byte < 128 ? byte : (byte & 127) + 128 * number();
  };
  const take = (count) => bytes.subarray(at, (at += count));
  const list = (item) => Array.from({ length: number() }, item);
  return { number, list, sized: () => take(number()), rest: () => bytes.subarray(at) };
}

// if (counter == 1) return 0; if (counter != 0) --counter;
const load = [0x41, 0, 0x28, 2, ...leb(COUNTER)];
const COUNT_DOWN = [
  [...load, 0x41, 1, 0x46, 0x04, 0x40, 0x41, 0, 0x0f, 0x0b],
  [...load, 0x04, 0x40, 0x41, 0, ...load, 0x41, 1, 0x6b, 0x36, 2, ...leb(COUNTER), 0x0b],
].flat();

const built = (name) => fs.readFileSync(path.join(__dirname, `../../../dist/${name}.wasm`));
const sized = (part) => [Buffer.from(leb(part.length)), part];

function sectionsOf(bytes) {
  const sections = [];
  for (const file = reader(bytes, 8); file.rest().length > 0;)
    sections.push({ id: file.number(), bytes: file.sized() });
  return sections;
}

const moduleOf = (sections) =>
  Buffer.concat([
    Buffer.from('\0asm\x01\0\0\0'),
    ...sections.flatMap((part) => [Buffer.of(part.id), ...sized(part.bytes)]),
  ]);

/** Exports lose their names in a release, but malloc is the largest one from an i32 to an i32. */
function withCountdownInMalloc(bytes) {
  const sections = sectionsOf(bytes);
  const section = (name) => sections.find(({ id }) => id === SECTION[name]);
  const listIn = (name, item) => {
    const from = reader(section(name).bytes);
    return from.list(() => item(from));
  };
  const types = listIn('type', (from) => (from.number(), `${from.sized().join()}>${from.sized().join()}`));
  const typeOf = listIn('function', (from) => types[from.number()]);
  const bodies = listIn('code', (from) => from.sized());
  const imported = WebAssembly.Module.imports(new WebAssembly.Module(bytes)).filter(
    ({ kind }) => kind === 'function',
  );
  const [malloc] = listIn(
    'export',
    (from) => (from.sized(), [from.number(), from.number() - imported.length]),
  )
    .flatMap(([kind, index]) => (kind === 0 && typeOf[index] === '127>127' ? index : []))
    .sort((a, b) => bodies[b].length - bodies[a].length);

  const body = reader(bodies[malloc]);
  body.list(() => [body.number(), body.number()]);
  const locals = bodies[malloc].subarray(0, -body.rest().length);
  bodies[malloc] = Buffer.concat([locals, Buffer.from(COUNT_DOWN), body.rest()]);
  section('code').bytes = Buffer.concat([Buffer.from(leb(bodies.length)), ...bodies.flatMap(sized)]);
  return moduleOf(sections);
}

let patched, compiled;

/** After `failAfter(n)`, n more allocations succeed, and all others fail until `heal()`. */
async function sessionThatRunsOut({ threads = 1 } = {}) {
  patched ??= withCountdownInMalloc(built('reflexarc'));
  // Only bytes can be made into a module with shared memory.
  const wasm = threads > 1 ? patched : (compiled ??= new WebAssembly.Module(patched));
  const spy = jest.spyOn(WebAssembly, 'instantiate');
  const session = await createSession({ seed: 1, wasm, threads });
  const { exports } = await spy.mock.results[0].value;
  spy.mockRestore();
  const memory = Object.values(exports).find((item) => item instanceof WebAssembly.Memory);
  const counter = () => new Uint32Array(memory.buffer, COUNTER, 1);
  return {
    session,
    failAfter: (count) => counter().fill(count + 1),
    /** Gives how many more allocations would have succeeded. */
    heal() {
      const left = counter()[0] - 1;
      counter().fill(0);
      return left;
    },
  };
}

/** Runs `work`, in which the next add-on to start is this one, with so many pages of 64 KB and no more. */
async function withAddOnOf(name, pages, work) {
  const sections = sectionsOf(built(`reflexarc-${name}`));
  sections.find(({ id }) => id === SECTION.memory).bytes = Buffer.of(1, 1, ...leb(pages), ...leb(pages));
  const instantiate = WebAssembly.instantiate;
  const spy = jest
    .spyOn(WebAssembly, 'instantiate')
    .mockImplementationOnce(async (_, imports) => (await instantiate(moduleOf(sections), imports)).instance);
  try {
    return await work();
  } finally {
    spy.mockRestore();
  }
}

module.exports = { sessionThatRunsOut, withAddOnOf };
