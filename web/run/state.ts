import { isTypedArray } from '../arrays.js';
import { readResults } from '../call/outputs.js';
import { treeOf } from '../call/tree.js';
import type { CompiledFile } from './file.js';
import { gatherAll } from './nests.js';
import { checkedTensor, fail, shapeText } from './tensors.js';

const STATE = { name: 'state' };

function placesOf(file: CompiledFile) {
  const { inputs, states } = file.description;
  return states.map(({ dtype }, i) => file.placeOf(inputs.length + i, dtype));
}

/** @internal */
export function readState(file: CompiledFile): unknown {
  const places = placesOf(file);
  if (places.some(({ shape }) => shape.some((size) => size < 0))) return null;
  return readResults(treeOf(file.description.state), places, file.heap);
}

/** @internal */
export function writeState(file: CompiledFile, value: unknown): void {
  const { inputs, states, state, allowInputDowncast } = file.description;
  if (value === null || value === undefined) return file.exports.reset();
  const leaves: unknown[] = [];
  gatherAll(treeOf(state), value, leaves, STATE);
  let batch: number | undefined;
  const tensors = states.map((declared, i) => {
    const tensor = checkedTensor(leaves[i], declared, allowInputDowncast);
    const wanted = declared.shape.map((size, axis) => (axis === declared.batchAxis ? (batch ?? size) : size));
    if (
      wanted.length !== tensor.shape.length ||
      wanted.some((size, axis) => size !== null && size !== tensor.shape[axis])
    ) {
      fail('shape', declared, `expected shape ${shapeText(wanted)}, got ${shapeText(tensor.shape)}`);
    }
    batch = tensor.shape[declared.batchAxis] ?? batch;
    return tensor;
  });
  const setShapes = (all: { shape: number[] }[]) =>
    all.forEach(({ shape }, i) => file.setShape(inputs.length + i, shape));
  const before = placesOf(file);
  setShapes(tensors);
  const outcome = file.exports.bind_state();
  file.check(0);
  if (outcome < 0) setShapes(before);
  file.check(outcome);
  placesOf(file).forEach((place, i) => tensors[i] && file.write(place, tensors[i].data));
}

function writeRows(file: CompiledFile, name: string, rows: unknown): void {
  const declared = { name, dtype: 'int64' as const, shape: [null], accepts: [] };
  const isWhole = isTypedArray(rows) && !rows[Symbol.toStringTag].startsWith('Float');
  const { data } = checkedTensor(rows, declared, isWhole);
  const start = file.check(file.exports.rows(data.length)) / 4;
  const clamped = Array.from(data as BigInt64Array, (row) =>
    Math.max(-2, Math.min(Number(row), 2 ** 31 - 1)),
  );
  (file.heap.int32 as Int32Array).set(clamped, start);
}

/** @internal */
export function resetState(file: CompiledFile, rows: unknown): void {
  if (rows === null || rows === undefined) return file.exports.reset();
  const isMask = Array.isArray(rows) && typeof rows[0] === 'boolean';
  const batch = file.exports.batch_size();
  if (isMask && batch >= 0 && batch !== rows.length) {
    fail('shape', { name: 'reset' }, `expected ${batch} flags, got ${rows.length}`);
  }
  writeRows(file, 'reset', isMask ? rows.flatMap((flag, row) => (flag ? [row] : [])) : rows);
  file.check(file.exports.reset_rows());
}

/** @internal */
export function reindexState(file: CompiledFile, rows: unknown): void {
  writeRows(file, 'reindex', rows);
  file.check(file.exports.reindex());
}
