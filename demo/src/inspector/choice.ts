// Which of the visitor's files to start from, and with what options.
import { baseName, type Files, folderOf } from './files';

const MODEL = /(\.(onnx|zip|pt2?|jit|keras|h5|hdf5|tflite|pb)|model\.json)(\.gz)?$/i;
const WEIGHTS = [/\.(index\.json|index)$/i, /\.(safetensors|pth|ckpt|tar|npz|npy|msgpack)(\.gz)?$/i];
/** What a SavedModel or an operating system keeps beside the files that matter. */
const CLUTTER = /(^|\/)(\.[^/]*|fingerprint\.pb|keras_metadata\.pb)$/;
/** Files that are a piece of another, where that other is there. */
const PIECES: [piece: RegExp, whole: RegExp][] = [
  [/(^|\/)variables\.index$/, /(^|\/)saved_model\.pb$/],
  [/-\d{5}-of-\d{5}\.safetensors$/, /\.index\.json$/],
];

/** What to read, and how. */
export interface Choice {
  files: Files;
  entry: string;
  normalize?: string;
  /** Undefined for the model's default. */
  signature?: string;
  signatures?: string[];
  /** Where to cut the graph. */
  inputs?: string[];
  outputs?: string[];
  /** From input to output. Until the visitor changes them, the likely pairs are taken. */
  state?: Record<string, string>;
}

const stepOf = (path: string) => Number(baseName(path).match(/\d+(?=\D*$)/)?.[0] ?? NaN);

/** By name, and of numbered checkpoints the latest first. */
function inOrder(a: string, b: string): number {
  const stem = (path: string) => path.replace(/\d+/g, '');
  return stem(a).localeCompare(stem(b), 'en') || b.localeCompare(a, 'en', { numeric: true });
}

/** The files whose names say that they could be started from, likeliest first. */
export function entriesAmong(files: Files): string[] {
  const paths = [...files.keys()].filter((path) => !CLUTTER.test(path)).sort(inOrder);
  const pieces = PIECES.filter(([, whole]) => paths.some((path) => whole.test(path)));
  const wholes = paths.filter((path) => !pieces.some(([piece]) => piece.test(path)));
  return [MODEL, ...WEIGHTS].flatMap((kind) => wholes.filter((path) => kind.test(path)));
}

/** The files that could hold the VecNormalize statistics of an agent, likeliest first. */
export function normalizersFor(entry: string, files: Files): string[] {
  if (!/\.zip$/i.test(entry)) return [];
  const rank = (path: string) =>
    4 * Number(!/norm/i.test(baseName(path))) +
    2 * Number(folderOf(path) !== folderOf(entry)) +
    Number(stepOf(path) !== stepOf(entry));
  return [...files.keys()]
    .filter((path) => /\.pkl$/i.test(path) && !/replay_buffer/.test(path) && !CLUTTER.test(path))
    .sort((a, b) => rank(a) - rank(b));
}

/** Statistics in a folder that is neither above nor below the agent's are another run's. */
function ownNormalizer(entry: string, files: Files): string | undefined {
  return normalizersFor(entry, files).find(
    (path) => path.startsWith(folderOf(entry)) || entry.startsWith(folderOf(path)),
  );
}

/** Where no name tells: a TF.js model may have any, and smaller files hold labels, settings or a licence. */
function largest(files: Files): string {
  const bySize = [...files].filter(([path]) => !CLUTTER.test(path)).sort(([, a], [, b]) => b.size - a.size);
  if (!bySize.length) throw new Error('There are no files in that folder.');
  return (bySize.find(([path]) => /\.json$/i.test(path)) ?? bySize[0])[0];
}

export function choose(files: Files, entry = entriesAmong(files)[0] ?? largest(files)): Choice {
  return { files, entry, normalize: ownNormalizer(entry, files) };
}

/** New files join the last choice if they are its companions or it is theirs, and else replace it. */
export function chooseNext(files: Files, last?: Choice, wasIncomplete = false): Choice {
  if (!last) return choose(files);
  // A companion that is picked alone has lost its folder.
  const folder = folderOf(last.entry);
  const beside = new Map(
    [...files].map(([path, file]) => [path.startsWith(folder) ? path : folder + path, file]),
  );
  const joined = new Map([...last.files, ...beside]);
  const isNew = entriesAmong(joined).map((path) => beside.has(path));
  if (isNew.includes(true)) {
    const hadModel = isNew.includes(false) || beside.has(last.entry);
    return choose(hadModel || folder ? files : joined);
  }
  const [normalize] = normalizersFor(last.entry, beside);
  if (normalize) return { ...last, files: joined, normalize };
  return wasIncomplete ? { ...last, files: joined } : choose(files);
}
