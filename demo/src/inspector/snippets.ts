import type { Dtype } from 'reflexarc';

import { countOf, type Model, type Port, portsOf, smallestShape } from './model';

const ARRAYS: Record<Dtype, string> = {
  float32: 'Float32Array',
  float64: 'Float64Array',
  int8: 'Int8Array',
  uint8: 'Uint8Array',
  int32: 'Int32Array',
  int64: 'BigInt64Array',
  bool: 'Uint8Array',
};

const OPENING = "import { createSession } from 'reflexarc';\n\nconst session = await createSession();";

// Names come from the file, and must not become code in what the visitor pastes.
const quoted = (text: string) => `'${JSON.stringify(text).slice(1, -1).replaceAll("'", "\\'")}'`;
const keyOf = (name: string) =>
  name === '__proto__' ? `[${quoted(name)}]` : /^[a-z_]\w*$/i.test(name) ? name : quoted(name);
const urlOf = (file: string) => quoted(`/${encodeURIComponent(file)}`);

function argumentFor({ dtype, shape }: Port): string {
  const sizes = smallestShape(shape);
  const data = `new ${ARRAYS[dtype]}(${countOf(sizes)})`;
  return shape.filter((size) => size === null).length > 1
    ? `{ shape: [${sizes.join(', ')}], data: ${data} }`
    : data;
}

export function modelSnippet(file: string, model: Model, normalize?: string): string {
  return [
    OPENING,
    `const policy = await session.load(${urlOf(file)}${normalize ? `, { normalize: ${urlOf(normalize)} }` : ''});`,
    'const act = session.makeCallable(policy);',
    'const result = act({',
    ...portsOf(model, model.inputSpec).map((port) => `  ${keyOf(port.name)}: ${argumentFor(port)},`),
    '});',
    ...(model.isRnn ? ['act.reset(); // when an episode ends'] : []),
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
