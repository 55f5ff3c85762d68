import { compileAddOn, instantiateAddOn } from './add-ons.js';
import type { Bridge } from './bridge.js';
import { type ErrorCode, ReflexarcError } from './errors.js';
import { INTERFACE_VERSION, textOf } from './run/description.js';
import type { Tensor } from './tensor.js';

export interface CompileOptions<Args extends unknown[] = unknown[]> {
  /** Calls whose shapes it must take: each is the argument, or for a positional callable the array of them. */
  examples?: readonly (Readonly<Args> | Args[0])[] | undefined;
  /** How the file stores weights. The default is `'float32'`. */
  weights?: 'float32' | 'float16' | 'int8' | undefined;
}

/** What only JavaScript knows of a callable. */
interface Origin {
  metadata?: object;
  /** How many parameters a positional trace has. */
  arity?: number;
  /** For a trace without specs, the callable that takes these arguments. */
  tracedFor?: (args: unknown[]) => object;
}

/** @internal */
export const origins = new WeakMap<object, Origin>();

/** JSON in ASCII, with a number too large for each infinite one. */
function descriptionText(description: object): string {
  const mark = `${Math.random()}`;
  return JSON.stringify(description, (_, value: unknown) =>
    typeof value === 'bigint'
      ? Number(value)
      : value === Infinity || value === -Infinity
        ? mark + (value < 0 ? '-' : '')
        : value,
  )
    .replace(new RegExp(`"${mark}(-?)"`, 'g'), '$11e999')
    .replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

const bytesOfAscii = (text: string) => Uint8Array.from(text, (unit) => unit.charCodeAt(0));

/** bindings/compiler/entry.cpp is the other half. */
async function runCompiler(bridge: Bridge, parts: Uint8Array[]): Promise<Uint8Array<ArrayBuffer>> {
  let [code, answer] = ['', new Uint8Array()];
  const view = (address: number, size?: number) => new Uint8Array(compiler.memory.buffer, address, size);
  const compiler: { memory: WebAssembly.Memory; compile(...sizes: number[]): void } = await instantiateAddOn(
    await compileAddOn(bridge, 'compiler'),
    {
      readPart: (part: number, target: number) => view(target).set(parts[part] ?? []),
      reply(codeAt: number, codeBytes: number, at: number, size: number) {
        [code, answer] = [textOf(view(codeAt, codeBytes)), view(at, size).slice()];
      },
    },
  );
  compiler.compile(...parts.map(({ length }) => length));
  if (code) throw new ReflexarcError(code as ErrorCode, textOf(answer));
  return answer;
}

/** @internal */
export async function compile(
  bridge: Bridge,
  callable: object,
  options: CompileOptions | undefined,
): Promise<Uint8Array<ArrayBuffer>> {
  const { metadata = {}, arity, tracedFor } = origins.get(callable) ?? {};
  const examples: unknown = options?.examples;
  // The one argument of a trace may come with or without an array around it.
  const isBare = (example: unknown) => !Array.isArray(example) || (arity === 1 && example.length !== 1);
  const calls =
    arity === undefined || !Array.isArray(examples)
      ? null
      : examples.map((example: unknown) => (isBare(example) ? [example] : (example as unknown[])));
  const callables = tracedFor ? (calls ?? []).map(tracedFor) : callable;
  const [description, exported] = bridge.call('export', callables, options, calls) as [
    object,
    Tensor<'uint8'>,
  ];
  const text = descriptionText({ version: INTERFACE_VERSION, ...description, metadata });
  return runCompiler(bridge, [
    exported.data,
    bytesOfAscii(text),
    bytesOfAscii(String(options?.weights ?? 'float32')),
  ]);
}
