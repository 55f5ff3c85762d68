import { bytesOf, isPlainObject, tagOf } from './arrays.js';
import type { Bridge } from './bridge.js';
import { ReflexarcError } from './errors.js';
import { filesFor, has, isBlob, isResponse } from './open.js';
import type { ReadOptions } from './source.js';

/** A file that is not open yet, and the way to its companions. */
export interface Place {
  /** Within its folder; empty if it has none. */
  name: string;
  /** For messages. It leaves out a URL's query and password, which may be secrets. */
  label: string;
  source: unknown;
  beside(name: string): Place;
  /** What to try if it is not there. */
  advice?: string;
}

function missing(label: string, reason: string): never {
  throw new ReflexarcError('fetch', `${label}: ${reason}`);
}

function lonePlace(source: unknown, name: string, label: string): Place {
  const beside = (companion: string) =>
    missing(label, `it needs the file "${companion}" too; give a URL, or an object from file name to source`);
  return { name, label, source, beside };
}

function decodeLeniently(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

const isLoneUrl = (url: string) => /^(data|blob):/i.test(url);

/** Splits by hand, because `URL` takes no relative URL without a base. Companions keep the query. */
function urlPlace(url: string, source: unknown): Place {
  if (isLoneUrl(url)) return lonePlace(source, '', `the ${url.slice(0, 4)} URL`);
  const [, folder = '', name = '', query = ''] = /^([^?#]*(?:\/|%2F))?([^?#]*)(\?[^#]*)?/i.exec(url) ?? [];
  // Firebase has a file's whole path as one part of the URL.
  const separator = /%2F$/i.exec(folder)?.[0] ?? '/';
  return {
    name: decodeLeniently(name),
    label: decodeLeniently(folder.replace(/\/\/[^/]*@/, '//') + name),
    source,
    beside(companion) {
      const sibling = folder + companion.split('/').map(encodeURIComponent).join(separator) + query;
      return urlPlace(sibling, sibling);
    },
  };
}

function responsePlace(response: Response): Place {
  if (!response.url) return lonePlace(response, '', 'the response');
  const place = urlPlace(response.url, response);
  if (!response.redirected) return place;
  const advice =
    'the response had been redirected away from its folder, so pass the URL itself and not fetch(url)';
  return { ...place, beside: (companion) => ({ ...place.beside(companion), advice }) };
}

function pathPlace(path: string): Place {
  const start = Math.max(path.lastIndexOf('/'), path.lastIndexOf('\\')) + 1;
  const beside = (companion: string) => pathPlace((path.slice(0, start) || './') + companion);
  return { name: path.slice(start), label: path, source: path, beside };
}

function memberPlace(files: Map<string, unknown>, key: string): Place {
  if (!files.has(key)) missing(key, `it is not among the files given (${[...files.keys()].join(', ')})`);
  const folder = key.slice(0, key.lastIndexOf('/') + 1);
  // macOS may spell an accent in a file's name as two characters, and some disks keep no case.
  const plain = (name: string) => name.normalize().toLowerCase();
  const keyOf = (name: string) =>
    files.has(folder + name)
      ? folder + name
      : [...files.keys()].find((other) => plain(other) === plain(folder + name));
  return {
    name: key.slice(folder.length),
    label: key,
    source: files.get(key),
    beside(companion) {
      // Files that were picked one by one have lost their sub-folders.
      const flat = companion.slice(companion.lastIndexOf('/') + 1);
      return memberPlace(files, keyOf(companion) ?? keyOf(flat) ?? folder + companion);
    },
  };
}

export function textIfUrl(source: unknown): unknown {
  return tagOf(source) === 'URL' ? (source as URL).href : source;
}

/** The files of a source that has several. */
export function filesOf(source: unknown): Map<string, unknown> | undefined {
  if (tagOf(source) === 'Map') return source as Map<string, unknown>;
  if (isPlainObject(source)) {
    const isOneFile = isResponse(source) || 'getReader' in source || Symbol.asyncIterator in source;
    return isOneFile ? undefined : new Map(Object.entries(source).filter(([, file]) => file !== undefined));
  }
  if (bytesOf(source) || !has<Iterable<File>>(source, Symbol.iterator)) return undefined;
  const files = [...source];
  return files.every(isBlob)
    ? new Map(files.map((file) => [file.webkitRelativePath || file.name, file]))
    : undefined;
}

/** The names in a folder under Node; undefined for any other source. */
async function listFolder(source: string, options: ReadOptions): Promise<string[] | undefined> {
  const files = filesFor(source, options);
  try {
    return await files?.readdir(files.pathOf(source));
  } catch {
    return undefined;
  }
}

/** A location may also be a checkpoint's prefix or a folder, which matters only if no file is there. */
function* withAlternatives(bridge: Bridge, place: Place): Iterable<Place> {
  yield place;
  for (const name of bridge.call('entryFilesFor', place.name) as string[]) {
    if (name !== place.name) yield place.beside(name);
  }
}

/** The files that a source may start from, to try in turn. */
export async function entryPlaces(
  bridge: Bridge,
  source: unknown,
  options: ReadOptions,
  isForWeights: boolean,
): Promise<Iterable<Place>> {
  const files = filesOf(source);
  if (files) {
    const keys = options.entry
      ? [options.entry]
      : (bridge.call('entryFilesAmong', [...files.keys()], isForWeights) as string[]);
    return keys.map((key) => memberPlace(files, key));
  }
  if (isResponse(source)) return [responsePlace(source)];
  if (typeof source !== 'string') {
    const name = isBlob(source) ? (source as Partial<File>).name : undefined;
    return [lonePlace(source, name ?? '', name ?? (bytesOf(source) ? 'the bytes given' : 'the source'))];
  }
  const isPath = filesFor(source, options) && !/^file:/i.test(source);
  const listed = await listFolder(source, options);
  if (listed) {
    const folder = isPath
      ? pathPlace(source.replace(/[/\\]?$/, '/'))
      : urlPlace(`${source.replace(/\/$/, '')}/`, source);
    const names = options.entry
      ? [options.entry]
      : listed.length
        ? (bridge.call('entryFilesAmong', listed, isForWeights) as string[])
        : [];
    if (names.length !== 1)
      missing(
        source,
        'it is a folder, and no file in it is named as a model or as weights are; give the path of one',
      );
    return names.map((name) => folder.beside(name));
  }
  const place = isPath ? pathPlace(source) : urlPlace(source, source);
  return isLoneUrl(source) ? [place] : withAlternatives(bridge, place);
}
