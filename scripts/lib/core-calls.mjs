// Gives TypeScript the names that bindings/ exposes, so that a misspelt one does not compile.
import { keepGenerated, readAll } from './generated.mjs';
import { Failure } from './shell.mjs';

/** @param {boolean} mends whether to write the list anew */
export function checkCoreCalls(mends) {
  const names = [...readAll('bindings').matchAll(/^ +expose\(\s*"([^"]+)"/gm)].map(
    ([, name]) => `\n  | '${name}'`,
  );
  const text = `// Generated from bindings/ by \`npm run lint -- --fix\`.

/** The name of a function that the core exposes. */
export type CoreCall =${names.sort().join('')};
`;
  const [fault] = keepGenerated('web/core-calls.ts', text, mends);
  if (fault) throw new Failure(fault);
}
