// What the benchmark's models are written with, so that it needs no Python and no stored weights. A subclass
// turns the layers into one format, and each format gets the same numbers.
export const countOf = (shape) => shape.reduce((a, b) => a * b, 1);

/** A value is `{ id, shape }`, and an array `{ shape, data }`. */
export class Graph {
  #seed = 1;
  weightBytes = 0;
  /** Two for each multiply-add of the products. */
  flops = 0;

  /** With `quantised`, products take int8 weights, and quantise their inputs at each call. */
  constructor({ batch = 1, quantised = false }) {
    Object.assign(this, { batch, quantised });
  }

  floats(shape, valueAt) {
    this.weightBytes += 4 * countOf(shape);
    return { shape, data: Float32Array.from({ length: countOf(shape) }, (_, index) => valueAt(index)) };
  }

  /** Seeded and uniform, at the scale that keeps activations near 1. */
  weights(shape, fanIn) {
    return this.floats(shape, () => {
      this.#seed = (Math.imul(this.#seed, 1664525) + 1013904223) | 0;
      return (this.#seed / 2 ** 31) * Math.sqrt(3 / fanIn);
    });
  }

  /** The weights of a product with this many results, as [outputs, ...]. Quantised ones have a `scale`. */
  kernel(shape, results) {
    const fanIn = countOf(shape.slice(1));
    this.flops += 2 * results * fanIn;
    const floats = this.weights(shape, fanIn);
    if (!this.quantised) return floats;
    this.weightBytes -= 3 * countOf(shape);
    const scale = Math.sqrt(3 / fanIn) / 127;
    return { shape, scale, data: Int8Array.from(floats.data, (weight) => Math.round(weight / scale)) };
  }
}

/** The array with its axes in another order. */
export function permuted({ shape, data, ...rest }, order) {
  const sizes = order.map((axis) => shape[axis]);
  const strides = order.map((axis) => countOf(shape.slice(axis + 1)));
  const sourceOf = (index) => {
    let source = 0;
    for (let axis = sizes.length - 1; axis >= 0; index = Math.floor(index / sizes[axis--]))
      source += (index % sizes[axis]) * strides[axis];
    return source;
  };
  return { ...rest, shape: sizes, data: data.map((_, index) => data[sourceOf(index)]) };
}
