// Add-ons are modules that only an asynchronous call needs, so each is fetched at its first use.
import { addOnUrls } from 'reflexarc:add-ons';

import { decodeBase64 } from './base64.js';
import type { Bridge } from './bridge.js';
import { messageOf, ReflexarcError } from './errors.js';
import { compileOnce, type WasmOptions } from './wasm.js';
import { compileSource, isLocation } from './wasm-source.js';

/** An add-on with its module embedded, from `reflexarc/formats`. */
export interface Format {
  readonly name: string;
  readonly base64: string;
}

export interface AddOnOptions extends WasmOptions {
  /** From `reflexarc/formats`, for a host that cannot fetch an add-on when its kind of file arrives. */
  formats?: readonly Format[] | undefined;
}

const sessions = new WeakMap<Bridge, AddOnOptions>();

/** @internal Tells where a session finds its add-ons. */
export function offerAddOns(bridge: Bridge, { wasm, formats }: AddOnOptions): void {
  const given: unknown = formats ?? [];
  if (!Array.isArray(given) || given.some((format?: Partial<Format>) => !format?.base64)) {
    throw new ReflexarcError('structure', "formats: expected an array of exports of 'reflexarc/formats'");
  }
  sessions.set(bridge, { formats: [...(formats ?? [])], ...(isLocation(wasm) && { wasm }) });
}

/** @internal From `formats`, else beside the session's `wasm`, else from the package. Throws `fetch`. */
export async function compileAddOn(bridge: Bridge, name: string): Promise<WebAssembly.Module> {
  const { wasm, formats } = sessions.get(bridge) ?? {};
  const format = formats?.find((given) => given.name === name);
  if (format) return compileOnce(`embedded ${name}`, () => compileSource(decodeBase64(format.base64), name));
  const file = `reflexarc-${name.replaceAll('_', '-')}.wasm`;
  const from = (location: string) => compileOnce(`at ${location}`, () => compileSource(location, file));
  const packaged = async () => from(addOnUrls[name]?.().href ?? file);
  try {
    if (!isLocation(wasm) || /^(data|blob):/i.test(wasm.toString())) return await packaged();
    return await from(wasm.toString().replace(/[^/\\?#]*(?=$|[?#])/, file)).catch(packaged);
  } catch (cause) {
    const exported = name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());
    const advice =
      name === 'compiler'
        ? 'serve it beside the URL given as `wasm`, or compile under Node'
        : `import { ${exported} } from 'reflexarc/formats' and pass createSession({ formats: [${exported}] })`;
    throw new ReflexarcError('fetch', `${file} was not found (${messageOf(cause)}): ${advice}`, { cause });
  }
}

/** @internal A fresh instance. An import that is not given does nothing: they only report, or end the program. */
export async function instantiateAddOn<Exports>(
  module: WebAssembly.Module,
  given: Record<string, unknown> = {},
): Promise<Exports & { memory: WebAssembly.Memory }> {
  const imports: Record<string, Record<string, unknown>> = {};
  for (const { module: from, name } of WebAssembly.Module.imports(module)) {
    (imports[from] ??= {})[name] = given[name] ?? (() => 0);
  }
  const { exports } = await WebAssembly.instantiate(module, imports as WebAssembly.Imports).catch(
    (cause: unknown) => {
      throw new ReflexarcError('limit', `an add-on cannot start: ${messageOf(cause)}`, { cause });
    },
  );
  (exports._initialize as (() => void) | undefined)?.();
  return exports as Exports & { memory: WebAssembly.Memory };
}

function copier(from: () => WebAssembly.Memory, to: () => WebAssembly.Memory) {
  return (address: number, target: number, size: number) =>
    new Uint8Array(to().buffer, target >>> 0).set(new Uint8Array(from().buffer, address >>> 0, size >>> 0));
}

/** @internal The functions by which the core talks to an importer's add-on; bindings/add_on is the other half. */
export async function startImporter(
  bridge: Bridge,
  module: WebAssembly.Module,
  label: string,
): Promise<object> {
  const core = () => bridge.memory;
  const own = (): WebAssembly.Memory => addOn.memory;
  const addOn = await instantiateAddOn<{ serve(address: number, size: number): number }>(module, {
    copyFromCore: copier(core, own),
  });
  return {
    copyFrom: copier(own, core),
    serve(address: number, size: number) {
      try {
        return addOn.serve(address, size) >>> 0;
      } catch (cause) {
        // The instance serves this read alone, so its end harms nothing else.
        throw new ReflexarcError(
          'limit',
          `${label}: it is too large or too deep to read (${messageOf(cause)})`,
          { cause },
        );
      }
    },
  };
}
