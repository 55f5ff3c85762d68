// Never run: it has to compile, and each line after `@ts-expect-error` has to be refused.
import { createSession, nest, nn, ops, ReflexarcError, spec, type Tensor } from 'reflexarc';
import { createSession as createInlineSession } from 'reflexarc/inline';

export async function callables(): Promise<number[]> {
  const session = await createInlineSession({ seed: 1 });
  const [x, y] = [session.placeholder({ shape: [] }), session.placeholder({ shape: [] })];
  const f = session.makeCallable({ inputs: { x, y }, outputs: { sum: ops.add(x, y), both: [x, y] } });
  // @ts-expect-error a misspelt input
  f({ x: 1, why: 2 });
  // @ts-expect-error a missing input
  f({ x: 1 });
  // @ts-expect-error a misspelt output
  void f({ x: 1, y: 2 }).total;
  // @ts-expect-error a misspelt option
  session.makeCallable({ inputs: x, outputs: x, mode: 'fastest' });
  const { sum, both } = f({ x: 1, y: 2 });
  return [sum, ...both];
}

export async function models(): Promise<Float32Array> {
  const session = await createSession();
  const policy = await session.load<{ obs: Float32Array }, { action: Tensor<'float32'> }>('/policy.onnx');
  const act = session.makeCallable(policy);
  const obs = new Float32Array(3);
  // @ts-expect-error a misspelt input
  act({ observation: obs });
  // @ts-expect-error a misspelt output
  void act({ obs }).actions;
  // A model with no stated types takes any names.
  session.makeCallable(await session.load('/other.onnx'))({ anything: [1, 2] });
  await session.restore(policy, '/newer.safetensors', { onProgress: ({ loaded }) => loaded.toFixed() });
  return act({ obs }).action.data;
}

export async function layers(): Promise<void> {
  const session = await createSession();
  const steps = [new nn.Linear(session, { inFeatures: 4, outFeatures: 2 }), ops.tanh];
  session.makeCallable(new nn.Sequential(session, { steps, inputSpec: spec.tensor([4]) }))([1, 2, 3, 4]);
  // @ts-expect-error a misspelt argument
  new nn.Linear(session, { inFeature: 4, outFeatures: 2 });
}

export async function composed(): Promise<[number, string[]]> {
  const session = await createSession();
  const layer = new nn.Linear(session, { inFeatures: 4, outFeatures: 2 });
  const x = session.placeholder({ shape: [null, 4] });
  const y = session.makeCallable({ inputs: x, outputs: layer.forward(x) })([1, 2, 3, 4]);
  return [y.data[0], nest.flatten(layer.outputSpec).map(({ dtype }) => dtype)];
}

export function isMissing(error: unknown): boolean {
  // @ts-expect-error there is no such code
  return error instanceof ReflexarcError && error.code === 'missing';
}

export async function untyped(): Promise<number> {
  const session = await createSession();
  const policy = await session.load('/policy.onnx', { state: { h_in: 'h_out' } });
  const act = session.makeCallable(policy);
  const { torque } = act(new Float32Array(policy.inputSpec.obs.shape[1]));
  const actor = new nn.GRU(session, { inputSize: 1, hiddenSize: 2 });
  session.makeCallable(actor, { state: 'explicit' })([1], spec.zeros(actor.stateSpec, 1));
  const sample = new nn.Normal({ loc: session.variable([0]), scale: 1 }).sample();
  return (
    torque.data[0] * 2 + act.state.h_in.shape[0] + session.makeCallable({ outputs: sample })().data.length
  );
}
