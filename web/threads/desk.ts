/** The words of a worker's desk, which is StepSharing::Desk in src/runtime/step_sharing.h. */
export const enum Word {
  State,
  Kernel,
  Parameters,
  Operands,
  Begin,
  End,
}

export const enum State {
  Empty,
  Offered,
  Taken,
  Failed,
}

/** What a worker is started with. */
export interface Assignment {
  module: WebAssembly.Module;
  memory: WebAssembly.Memory;
  desk: number;
  stackTop: number;
}
