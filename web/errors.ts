export type ErrorCode =
  | 'structure'
  | 'shape'
  | 'dtype'
  | 'index'
  | 'nan'
  | 'session'
  | 'closed'
  | 'fetch'
  | 'aborted'
  | 'format'
  | 'truncated'
  | 'checksum'
  | 'unsupported'
  | 'mismatch'
  | 'limit';

/** Everything that the library throws. `code` tells the kind of fault; the message names its place. */
export class ReflexarcError extends Error {
  override readonly name = 'ReflexarcError';
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: { cause?: unknown }) {
    super(message, options);
    this.code = code;
  }

  /** `reflexarc/run` has a copy of this class, and an error of either is an instance of both. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    if (this !== ReflexarcError) return Function.prototype[Symbol.hasInstance].call(this, value);
    return value instanceof Error && value.name === 'ReflexarcError';
  }
}

/** @internal The message of anything thrown, from any realm. */
export function messageOf(thrown: unknown): string {
  return String((thrown as { message?: unknown } | null | undefined)?.message ?? thrown);
}

/** @internal The end of a message about a value that should not have been a promise. */
export function awaitHint(value: unknown): string {
  return typeof (value as { then?: unknown } | null | undefined)?.then === 'function'
    ? ': is an await missing?'
    : '';
}
