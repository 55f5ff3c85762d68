// Which files the visitor has given, and which of them to start from.

/** By path within what was picked or dropped. */
export type Files = ReadonlyMap<string, File>;

const MODEL = /(\.(onnx|zip|pt2?|jit|keras|h5|hdf5|tflite|pb)|model\.json)(\.gz)?$/i;
const WEIGHTS = [/\.(index\.json|index)$/i, /\.(safetensors|pth|ckpt|tar|npz|npy|msgpack)(\.gz)?$/i];
/** What a SavedModel or an operating system keeps beside the files that matter. */
const CLUTTER = /(^|\/)(\.[^/]*|fingerprint\.pb|keras_metadata\.pb)$/;
/** A file that another names. */
const PIECE = /(^|\/)variables\.index$|-\d{5}-of-\d{5}\.safetensors$/;

export const baseName = (path: string): string => path.slice(path.lastIndexOf('/') + 1);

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

/** The files whose names say that they could be started from, likeliest first. */
export function entriesAmong(files: Files): string[] {
  const paths = [...files.keys()].filter((path) => !CLUTTER.test(path) && !PIECE.test(path)).sort();
  return [MODEL, ...WEIGHTS].flatMap((kind) => paths.filter((path) => kind.test(path)));
}

/** The files that could hold the VecNormalize statistics of an agent, those in its own folder first. */
export function normalizersFor(entry: string, files: Files): string[] {
  if (!/\.zip$/i.test(entry)) return [];
  const folderOf = (path: string) => path.slice(0, -baseName(path).length);
  const rank = (path: string) => 2 * Number(folderOf(path) !== folderOf(entry)) + Number(!/norm/i.test(path));
  return [...files.keys()].filter((path) => /\.pkl$/i.test(path)).sort((a, b) => rank(a) - rank(b));
}

/** What to read, and how. */
export interface Choice {
  files: Files;
  entry: string;
  normalize?: string;
  /** Only for a model that has several and no default. */
  signature?: string;
  signatures?: string[];
  /** From input to output. Until the visitor changes them, the likely pairs are taken. */
  state?: Record<string, string>;
}

export function choose(files: Files, entry?: string): Choice {
  const others = [...files.keys()].filter((path) => !CLUTTER.test(path));
  // A TF.js model may have any name. Small JSON files beside it hold labels or settings.
  const [json] = others
    .filter((path) => /\.json$/i.test(path))
    .sort((a, b) => files.get(b)!.size - files.get(a)!.size);
  entry ??= entriesAmong(files)[0] ?? json ?? others.at(0);
  if (entry === undefined) throw new Error('There are no files in that folder.');
  return { files, entry, normalize: normalizersFor(entry, files)[0] };
}

/** New files join the last choice if they are its companions or it is theirs, and else replace it. */
export function chooseNext(files: Files, last?: Choice, wasIncomplete = false): Choice {
  if (!last) return choose(files);
  const joined = new Map([...last.files, ...files]);
  if (entriesAmong(files).length) return choose(entriesAmong(last.files).length ? files : joined);
  const [normalize] = normalizersFor(last.entry, files);
  if (normalize) return { ...last, files: joined, normalize };
  return wasIncomplete ? { ...last, files: joined } : choose(files);
}
