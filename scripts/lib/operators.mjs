// Keeps the package's list of operators, their types and their documentation in step with the C++ tables.
import { keepGenerated, read, readAll } from './generated.mjs';
import { Failure } from './shell.mjs';

const GENERATED = 'web/op-names.ts';
const TABLES = 'src/api/named';

function operatorNames() {
  const unary =
    /#define REFLEXARC_UNARY_OPERATIONS[^]*?\n\n/.exec(read('src/kernels/operations.h'))?.[0] ?? '';
  const operations = [...unary.matchAll(/OPERATION\(\w+, (\w+), (\w+),/g)];
  const rows = [...readAll(TABLES).matchAll(/^ {4}\{"(\w+)",\s+(?:"[^"]*"|\w+),\s+(nullptr)?/gm)];
  const names = (/** @type {RegExpMatchArray[]} */ matches) => matches.map(([, name]) => name ?? '');
  return {
    onFloats: names(operations.filter(([, , form]) => form === 'OnFloats')),
    onNumbers: names(operations.filter(([, , form]) => form !== 'OnFloats')),
    single: names(rows.filter(([, , givesMany]) => !givesMany)),
    multiple: names(rows.filter(([, , givesMany]) => givesMany)),
  };
}

/** @param {ReturnType<typeof operatorNames>} names */
function sourceOf({ onFloats, onNumbers, single, multiple }) {
  const words = (/** @type {string[]} */ list) => `\`${list.join(' ').replace(/(.{90,}?) /g, '$1\n')}\``;
  const union = (/** @type {string[]} */ list) => list.map((name) => `'${name}'`).join(' | ');
  return `// Generated from src/kernels/operations.h and ${TABLES} by \`npm run lint -- --fix\`.

/** The operators that give one value. */
export const SINGLE = ${words([...onNumbers, ...onFloats, ...single])};

/** Those that give an array of values. */
export const MULTIPLE = ${words(multiple)};

// prettier-ignore
export type OperationOnNumbers = ${union(onNumbers)};
// prettier-ignore
export type OperationOnFloats = ${union(onFloats)};
`;
}

/** @param {boolean} mends whether to write the list anew */
export function checkOperators(mends) {
  const names = operatorNames();
  const [types, docs] = [read('web/op-types.ts'), read('docs/ops.md')];
  const faults = [
    ...keepGenerated(GENERATED, sourceOf(names), mends),
    ...[...names.single, ...names.multiple]
      .filter((name) => !new RegExp(`'${name}'|^  (readonly )?${name}[<(:]`, 'm').test(types))
      .map((name) => `web/op-types.ts has no type for ${name}`),
    ...Object.values(names)
      .flat()
      .filter((name) => !new RegExp(`\`${name}[\`(]`).test(docs))
      .map((name) => `docs/ops.md does not list ${name}`),
  ];
  if (faults.length > 0) throw new Failure(faults.join('\n'));
}
