// Never run: it has to compile, and each line after `@ts-expect-error` has to be refused.
import { createSession, ops } from 'reflexarc';
import { load, loadSync, ReflexarcError, type Tensor } from 'reflexarc/run';

export async function compiled(): Promise<unknown[]> {
  const session = await createSession();
  const x = session.placeholder({ shape: [null] });
  const f = session.makeCallable({ inputs: { x }, outputs: ops.neg(x) });
  const bytes = await session.compile(f, { examples: [{ x: [1, 2] }], weights: 'int8' });
  // @ts-expect-error no such storage
  await session.compile(f, { weights: 'int4' });
  // @ts-expect-error a misspelt input
  await session.compile(f, { examples: [{ y: [1, 2] }] });

  const policy = await load<{ obs: Float32Array }, { action: Tensor<'float32'> }>(fetch('/policy.wasm'), {
    seed: 1,
  });
  const action: Float32Array = policy({ obs: new Float32Array(3) }).action.data;
  policy.into({ action }, { obs: action });
  policy.reindex([0, -1]);
  // @ts-expect-error a misspelt input
  policy({ observation: action });
  // @ts-expect-error a URL needs `load`
  loadSync('/policy.wasm');
  const sum: number = loadSync<[number, number], number>(bytes)(1, 2);
  return [sum, loadSync(bytes)({ x: [1] }), new ReflexarcError('shape', '').code];
}
