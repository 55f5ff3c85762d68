import {
  nest,
  type Nest,
  type nn,
  type Dtype,
  type Shape,
  type Spec,
  type Tensor,
  type TensorLike,
} from 'reflexarc';

/** A value may itself be a nest, where a TorchScript method takes or gives a tuple or a dict. */
export type Inputs = Record<string, TensorLike>;
export type Model = nn.Network<Inputs, Record<string, Tensor>>;

export interface Port {
  name: string;
  dtype: Dtype;
  /** Null where the file does not give the rank. */
  shape: Shape | null;
}

/** The leaves of one of a model's specs, each with the whole shape that a call has. */
export function portsOf(model: Model, specs: unknown): Port[] {
  const names = nest.paths(specs as Nest<Spec>);
  return nest.flatten(specs as Nest<Spec>).map(({ dtype, shape }, i) => ({
    name: names[i],
    dtype,
    shape: model.hasBatchAxis ? [null, ...shape] : shape,
  }));
}

/** The model's argument with these leaves, in the order of its ports. */
export const packInputs = <Leaf>(model: Model, leaves: Leaf[]): Record<string, Leaf> =>
  nest.pack(model.inputSpec as Record<string, Spec>, leaves);

export const countOf = (shape: readonly number[]): number => shape.reduce((count, size) => count * size, 1);
