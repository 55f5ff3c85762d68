import type { Dtype, Nest, Scalar } from 'reflexarc';

import type { Choice } from './choice';
import { type Entry, randomIntegerLimit } from './entry';
import { countOf, type Model, packInputs, type Port } from './model';

const OPENING = "import { createSession } from 'reflexarc';\n\nconst session = await createSession();";

// Names come from the file, and must not become code in what the visitor pastes.
const quoted = (text: string) => `'${JSON.stringify(text).slice(1, -1).replaceAll("'", "\\'")}'`;
const keyOf = (name: string) =>
  name === '__proto__' ? `[${quoted(name)}]` : /^[a-z_]\w*$/i.test(name) ? name : quoted(name);
const urlOf = (path: string) => quoted(`/${path.split('/').map(encodeURIComponent).join('/')}`);
const literal = (value: Scalar) => (typeof value === 'bigint' ? `${value}n` : String(value));
const objectOf = (entries: [string, string][]) =>
  `{ ${entries.map(([key, code]) => `${keyOf(key)}: ${code}`).join(', ')} }`;

function dataCode(dtype: Dtype, { shape, values }: Entry): string {
  const count = countOf(shape);
  if (values !== 'random') {
    return values.length === count
      ? `[${values.map(literal).join(', ')}]`
      : `Array(${count}).fill(${literal(values[0])})`;
  }
  const draw = dtype.startsWith('float')
    ? '2 * Math.random() - 1'
    : `Math.floor(${randomIntegerLimit(dtype)} * Math.random())`;
  return `Array.from({ length: ${count} }, () => ${draw})`;
}

function tensorCode(port: Port, entry: Entry): string {
  if (!entry.shape.length && entry.values !== 'random') return literal(entry.values[0]);
  const data = dataCode(port.dtype, entry);
  const isShapeImplied = port.shape !== null && port.shape.filter((size) => size === null).length <= 1;
  return isShapeImplied ? data : `{ shape: [${entry.shape.join(', ')}], data: ${data} }`;
}

/** The code of a nest whose leaves are code. */
function nestCode(code: Nest<string>, indent = ''): string {
  if (typeof code === 'string') return code;
  const isList = Array.isArray(code);
  const lines = Object.entries(code).map(
    ([key, item]) => `${indent}  ${isList ? '' : `${keyOf(key)}: `}${nestCode(item, `${indent}  `)},\n`,
  );
  return isList ? `[\n${lines.join('')}${indent}]` : `{\n${lines.join('')}${indent}}`;
}

function loadCode({ entry, normalize, signature, inputs, outputs, state = {} }: Choice): string {
  const pairs = Object.entries(state).map(([input, output]): [string, string] => [input, quoted(output)]);
  const options: [string, string][] = [];
  if (normalize) options.push(['normalize', urlOf(normalize)]);
  if (signature) options.push(['signature', quoted(signature)]);
  for (const [end, names] of Object.entries({ inputs, outputs })) {
    if (names) options.push([end, `[${names.map(quoted).join(', ')}]`]);
  }
  if (pairs.length) options.push(['state', objectOf(pairs)]);
  return `session.load(${urlOf(entry)}${options.length ? `, ${objectOf(options)}` : ''})`;
}

/** Code that does what the page does with these entries, one for each port. */
export function modelSnippet(choice: Choice, model: Model, ports: Port[], entries: Entry[]): string {
  const tensors = ports.map((port, i) => tensorCode(port, entries[i]));
  return [
    OPENING,
    `const policy = await ${loadCode(choice)};`,
    'const act = session.makeCallable(policy);',
    `const result = act(${nestCode(packInputs(model, tensors))});`,
    ...(model.isRnn ? ['// Each call carries the state on. When an episode ends:', 'act.reset();'] : []),
  ].join('\n');
}

export function checkpointSnippet(file: string): string {
  return [
    OPENING,
    `const tensors = await session.readCheckpoint(${urlOf(file)});`,
    '',
    '// To run these weights, describe the layers with nn, and then:',
    `// await session.restore(network, ${urlOf(file)});`,
  ].join('\n');
}
