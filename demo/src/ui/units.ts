export const formatCount = (count: number): string => count.toLocaleString('en');

export const formatBytes = (bytes: number): string =>
  bytes < 1e6 ? `${Math.ceil(bytes / 1e3)}\u00a0KB` : `${(bytes / 1e6).toFixed(1)}\u00a0MB`;

export const formatMicroseconds = (micros: number): string =>
  micros < 100 ? micros.toFixed(1) : formatCount(Math.round(micros));
