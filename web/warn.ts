export function warn(message: string): void {
  try {
    console.warn(`reflexarc: ${message}`);
  } catch {
    // An AudioWorklet may have no console.
  }
}
