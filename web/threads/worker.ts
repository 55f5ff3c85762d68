// The whole script of a worker. The build embeds it as text, so that no bundler has a file to lose.
import { type Assignment, State, Word } from './desk.js';

/** So long a worker stays awake for the next step. */
const PATIENCE_MS = 1;

type Kernel = (parameters?: number, operands?: number, begin?: number, end?: number) => number;
interface Port {
  addEventListener(type: 'message', listener: (event: { data: Assignment }) => void): void;
  postMessage(message: unknown): void;
}

function work(words: Int32Array, table: WebAssembly.Table): never {
  for (let since = Date.now(), looks = 1; ; looks++) {
    const state = Atomics.load(words, Word.State);
    if (state !== State.Offered) {
      if (looks % 256 === 0 && Date.now() - since > PATIENCE_MS) Atomics.wait(words, Word.State, state);
    } else if (Atomics.compareExchange(words, Word.State, State.Offered, State.Taken) === State.Offered) {
      let isDone = 0;
      try {
        const kernel = table.get(words[Word.Kernel] as number) as Kernel;
        isDone = kernel(words[Word.Parameters], words[Word.Operands], words[Word.Begin], words[Word.End]);
      } finally {
        Atomics.store(words, Word.State, isDone ? State.Empty : State.Failed);
      }
      [since, looks] = [Date.now(), 0];
    }
  }
}

const { process } = globalThis as {
  process?: { getBuiltinModule?(name: string): { parentPort: Port | null } };
};
const port = process?.getBuiltinModule?.('node:worker_threads').parentPort ?? (globalThis as unknown as Port);

port.addEventListener('message', ({ data: { module, memory, desk, stackTop } }) => {
  // Kernels call none of the module's other imports.
  const imports = new Proxy({}, { get: (_, name) => (name === 'shared' ? memory : () => 0) });
  const { exports } = new WebAssembly.Instance(module, new Proxy({}, { get: () => imports }));
  (exports['stack'] as WebAssembly.Global).value = stackTop;
  port.postMessage(0);
  work(new Int32Array(memory.buffer, desk, Word.End + 1), exports['table'] as WebAssembly.Table);
});
