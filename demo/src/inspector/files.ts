// Gathers the files that the visitor picks or drops.

/** By path within what was picked or dropped. */
export type Files = ReadonlyMap<string, File>;

export const baseName = (path: string): string => path.slice(path.lastIndexOf('/') + 1);

/** With its last slash, or empty. */
export const folderOf = (path: string): string => path.slice(0, path.lastIndexOf('/') + 1);

export function fromPicker(files: Iterable<File>): Files {
  return new Map([...files].map((file) => [file.webkitRelativePath || file.name, file]));
}

async function filesUnder(entry: FileSystemEntry): Promise<[string, File][]> {
  if (entry.isFile) {
    const file = await new Promise<File>((...settle) => (entry as FileSystemFileEntry).file(...settle));
    return [[entry.fullPath.slice(1), file]];
  }
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  const found: [string, File][] = [];
  for (;;) {
    // Each read gives at most a hundred.
    const children = await new Promise<FileSystemEntry[]>((...settle) => reader.readEntries(...settle));
    if (!children.length) return found;
    found.push(...(await Promise.all(children.map(filesUnder))).flat());
  }
}

/** Call it within the drop event: the transfer is emptied afterwards. */
export async function fromDrop({ items, files }: DataTransfer): Promise<Files> {
  const entries = [...items].flatMap((item) => item.webkitGetAsEntry() ?? []);
  if (!entries.some(({ isDirectory }) => isDirectory)) return fromPicker(files);
  return new Map((await Promise.all(entries.map(filesUnder))).flat());
}
