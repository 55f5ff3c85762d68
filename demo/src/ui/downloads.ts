import { element } from './dom';

/** A whole file. A failure names it. */
export async function download(url: string, onProgress?: (loaded: number) => void): Promise<ArrayBuffer> {
  let loaded = 0;
  const counter = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, next) {
      onProgress?.((loaded += chunk.length));
      next.enqueue(chunk);
    },
  });
  try {
    const response = await fetch(url);
    if (!response.ok) throw new Error(`HTTP status ${response.status}`);
    return await new Response(response.body?.pipeThrough(counter)).arrayBuffer();
  } catch (cause) {
    throw new Error(`${url} could not be downloaded: ${(cause as Error).message}`, { cause });
  }
}

/** Has the browser save a file. */
export function offerDownload(name: string, content: BlobPart): void {
  const href = URL.createObjectURL(new Blob([content]));
  element('a', { href, download: name }).click();
  // Safari reads the URL some time after the click.
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
