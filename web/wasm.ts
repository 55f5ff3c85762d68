import { importBase64 } from 'reflexarc:embedded-lazily';
import createGlue from 'reflexarc:glue';

import { decodeBase64 } from './base64.js';
import { messageOf, ReflexarcError } from './errors.js';
import { compileForThreads, workerModules } from './threads/modules.js';
import { compileSource, isLocation, type Reading, type WasmSource } from './wasm-source.js';

export type { WasmSource };

export interface WasmOptions {
  /** The package's `.wasm` file as a URL, a path under Node, a `Response`, bytes or a compiled module. */
  wasm?: WasmSource;
  /** Takes the plain SIMD build, whose results are the same bits on every device and in every batch. */
  deterministic?: boolean;
}

export interface WasmInstance {
  /** The functions that bindings/ registers. */
  bound: Record<string, (...args: unknown[]) => unknown>;
  memory: WebAssembly.Memory;
  /** Set if the memory is shared. */
  workerModule: WebAssembly.Module | undefined;
}

/** Whether the engine accepts a function that applies this SIMD instruction to a zero vector. */
function hasSimdInstruction(...opcode: number[]): boolean {
  const body = [0, 0x41, 0, 0xfd, 0x0f, 0xfd, ...opcode, 0x0b];
  const header = [0, 0x61, 0x73, 0x6d, 1, 0, 0, 0];
  const typeAndFunction = [1, 5, 1, 0x60, 0, 1, 0x7b, 3, 2, 1, 0];
  return WebAssembly.validate(
    Uint8Array.of(...header, ...typeAndFunction, 10, body.length + 2, 1, body.length, ...body),
  );
}

function simdOfEngine(): 'relaxed' | 'plain' {
  if (typeof WebAssembly === 'object') {
    if (hasSimdInstruction(0x81, 0x02)) return 'relaxed'; // i32x4.relaxed_trunc_f32x4_s
    if (hasSimdInstruction(0x62)) return 'plain'; // i8x16.popcnt
  }
  const needs = 'WebAssembly with SIMD: Chrome 95, Firefox 100, Safari 16.4, Node 20 or newer';
  throw new ReflexarcError('unsupported', `reflexarc needs ${needs}`);
}

async function compilePackaged(relaxed: boolean, reading: Reading): Promise<WebAssembly.Module> {
  try {
    // Bundlers recognise exactly this form, and copy the files that it names.
    const url = relaxed
      ? new URL('./reflexarc-relaxed.wasm', import.meta.url)
      : new URL('./reflexarc.wasm', import.meta.url);
    return await compileSource(url.href, '', reading);
  } catch (cause) {
    if (cause instanceof ReflexarcError && cause.code === 'unsupported') throw cause;
    // Some bundlers, such as esbuild, move the code and leave the files behind. They do follow an import.
    const base64 = await importBase64().catch(() => {
      const advice = "pass it as createSession({ wasm }), or import 'reflexarc/inline'";
      throw new ReflexarcError('fetch', `reflexarc.wasm was not found (${messageOf(cause)}): ${advice}`, {
        cause,
      });
    });
    return compileSource(decodeBase64(base64), 'the embedded module', reading);
  }
}

const compiled = new Map<string, Promise<WebAssembly.Module>>();

/** @internal */
export function compileOnce(
  key: string,
  compile: () => Promise<WebAssembly.Module>,
): Promise<WebAssembly.Module> {
  let module = compiled.get(key);
  if (!module) {
    compiled.set(key, (module = compile()));
    module.catch(() => compiled.delete(key));
  }
  return module;
}

function moduleFor({ wasm, deterministic }: WasmOptions, isShared: boolean): Promise<WebAssembly.Module> {
  const relaxed = simdOfEngine() === 'relaxed' && !deterministic;
  const [kind, reading] = isShared ? ['shared ', { compile: compileForThreads }] : ['', {}];
  if (wasm === undefined) {
    return compileOnce(kind + (relaxed ? 'relaxed' : 'plain'), () => compilePackaged(relaxed, reading));
  }
  const compile = () => compileSource(wasm, 'the wasm option', reading);
  return isLocation(wasm) ? compileOnce(`${kind}at ${wasm.toString()}`, compile) : compile();
}

/** Emscripten's JavaScript for one instance, which starts once it is given a module. */
function newGlue(): (module: WebAssembly.Module) => Promise<WasmInstance> {
  let link: (module: WebAssembly.Module) => Promise<WebAssembly.Instance>;
  const started = createGlue({
    instantiateWasm(imports, receive) {
      link = async (module) => {
        const instance = await WebAssembly.instantiate(module, imports);
        receive(instance);
        return instance;
      };
      return {};
    },
  });
  return async (module) => {
    const [{ exports }, bound] = await Promise.all([link(module), started]);
    const memory = Object.values(exports).find((item) => 'buffer' in item) as WebAssembly.Memory;
    return { bound, memory, workerModule: workerModules.get(module) };
  };
}

/** A fresh instance, with memory of its own. Modules are compiled once. */
export async function instantiate(options: WasmOptions, isShared = false): Promise<WasmInstance> {
  const compiling = moduleFor(options, isShared);
  // The wait for the download is time to make the glue.
  const start = newGlue();
  const module = await compiling;
  try {
    return await start(module);
  } catch (cause) {
    if (/memory/i.test(messageOf(cause)) && (cause as Error).name !== 'LinkError') {
      // Shared memory reserves all that it may grow to, which a phone may refuse.
      if (isShared) return instantiate(options);
      throw new ReflexarcError('limit', `out of memory for a new session: ${messageOf(cause)}`, { cause });
    }
    throw new ReflexarcError(
      'format',
      `the wasm module is not the one of this version of reflexarc: ${messageOf(cause)}`,
      { cause },
    );
  }
}
