// Modules that scripts/lib/bundle.mjs generates.

declare module 'reflexarc:glue' {
  export default function createGlue(hooks: {
    instantiateWasm(imports: WebAssembly.Imports, receive: (instance: WebAssembly.Instance) => void): object;
  }): Promise<Record<string, (...args: unknown[]) => unknown>>;
}

declare module 'reflexarc:embedded' {
  /** The plain SIMD module. */
  export const base64: string;
}

declare module 'reflexarc:embedded-lazily' {
  /** The same text, through dynamic imports. */
  export function importBase64(): Promise<string>;
}

declare module 'reflexarc:add-ons' {
  /** Where the package has each add-on. */
  export const addOnUrls: Record<string, (() => URL) | undefined>;
}

declare module 'reflexarc:worker' {
  /** web/threads/worker.ts as one script. */
  export const source: string;
}
