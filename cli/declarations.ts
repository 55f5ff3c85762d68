// The TypeScript declarations of a compiled model.
import { nest, type Spec } from 'reflexarc';

import { type Act, leavesOf } from './model.js';
import { formatShape } from './text.js';

export const DECLARATIONS_MARK = '// Written by "reflexarc compile".';

const isSpec = (value: object): value is Spec => 'dtype' in value && typeof value.dtype === 'string';

/** Names come from the file, and must not become code. */
const keyOf = (name: string) => (/^[a-z_]\w*$/i.test(name) ? name : JSON.stringify(name));

function resultType({ dtype, shape }: Spec): string {
  const scalar = dtype === 'int64' ? 'bigint' : dtype === 'bool' ? 'boolean' : 'number';
  return shape.length ? `Tensor<'${dtype}'>` : scalar;
}

/** An output whose rank the file does not give has the rank of its example. */
function rankedOutputs({ outputSpec }: Act, example: object): object {
  const specs = outputSpec as Record<string, Spec>;
  const results = [...leavesOf(example).values()];
  const ranked = nest
    .flatten(specs)
    .map((spec, i) => ({ ...spec, shape: spec.shape ?? results[i].shape.map(() => null) }));
  return nest.pack(specs, ranked);
}

function typeOf(specs: object | null, leafType: (spec: Spec) => string, indent = ''): string {
  if (specs === null) return 'null';
  if (isSpec(specs)) return leafType(specs);
  const inner = `${indent}  `;
  const isList = Array.isArray(specs);
  const members = Object.entries(specs).map(([key, item]: [string, object | null]) => {
    const about = item && isSpec(item) ? `${inner}/** ${item.dtype} ${formatShape(item.shape)} */\n` : '';
    const type = typeOf(item, leafType, inner);
    return `${about}${inner}${isList ? `${type},` : `${keyOf(key)}: ${type};`}\n`;
  });
  return isList ? `[\n${members.join('')}${indent}]` : `{\n${members.join('')}${indent}}`;
}

/** `example` is a result of the callable. */
export function declarationsOf(act: Act, example: object): string {
  return `${DECLARATIONS_MARK} Use them as \`await load<Input, Output>(url)\`.
import type { CompiledModel, Tensor, TensorLike } from 'reflexarc/run';

export type Input = ${typeOf(act.inputSpec, () => 'TensorLike')};

export type Output = ${typeOf(rankedOutputs(act, example), resultType)};

export type Model = CompiledModel<[Input], Output>;
`;
}
