import { nest, type Nest, type nn, type Shape, type Spec, type Tensor, type TensorLike } from 'reflexarc';

export type Model = nn.Network<Record<string, TensorLike>, Record<string, Tensor>>;

export interface Port extends Spec {
  name: string;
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

/** The shape with every free axis at 1. */
export const smallestShape = (shape: Shape): number[] => shape.map((size) => size ?? 1);

export const countOf = (shape: readonly number[]): number => shape.reduce((count, size) => count * size, 1);
