// Node's file system, reached without an import: bundlers would try to resolve one.

export interface FileHandle {
  read(
    buffer: Uint8Array,
    offset: number,
    length: number,
    position: number | null,
  ): Promise<{ bytesRead: number }>;
  stat(): Promise<{ size: number; isFile(): boolean; isDirectory(): boolean }>;
  close(): Promise<void>;
}

export interface NodeFiles {
  open(path: string): Promise<FileHandle>;
  readFile(path: string): Promise<Uint8Array<ArrayBuffer>>;
  readdir(path: string): Promise<string[]>;
  /** The path that a `file:` URL names; any other text is taken to be a path already. */
  pathOf(location: string): string;
}

interface Builtins {
  'node:fs/promises': Pick<NodeFiles, 'open' | 'readFile' | 'readdir'>;
  'node:url': { fileURLToPath(url: string): string };
}

interface Host {
  process?: { getBuiltinModule?<Name extends keyof Builtins>(name: Name): Builtins[Name] };
}

/** Undefined where there is no file system, as in a page or a worker. */
export function nodeFiles(): NodeFiles | undefined {
  const { process } = globalThis as Host;
  if (!process?.getBuiltinModule) return undefined;
  const { open, readFile, readdir } = process.getBuiltinModule('node:fs/promises');
  const url = process.getBuiltinModule('node:url');
  return {
    open,
    readFile,
    readdir,
    pathOf: (location) => (/^file:/i.test(location) ? url.fileURLToPath(location) : location),
  };
}
