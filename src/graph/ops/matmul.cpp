// Matrix products.
#include "graph/ops/rules.h"
#include "kernels/wide_product.h"

namespace reflexarc {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

Shape batchAxes(const Shape& shape) { return subDims(shape, 0, shape.size() - 2); }

Types inferMatmul(const Node& node) {
  const Value& a = node.inputs[0];
  const Value& b = node.inputs[1];
  if (!compatible({a.dim(-1)}, {b.dim(-2)}))
    fail(ErrorCode::Shape, "cannot multiply {} by {}", a.shape(), b.shape());
  return {{a.dtype(),
           joinDims(broadcastShapes(batchAxes(a.shape()), batchAxes(b.shape())), {a.dim(-2), b.dim(-1)})}};
}

Kernel matmulKernel(const Node& node) {
  const Value& a = node.inputs[0];
  const Value& b = node.inputs[1];
  const Shape batch = batchAxes(node.type().shape);
  Layout matrices[] = {{batch, broadcastStrides(batchAxes(a.shape()), batch)},
                       {batch, broadcastStrides(batchAxes(b.shape()), batch)}};
  mergeAxes(matrices);
  const int64_t counts[] = {a.dim(-2) * a.dim(-1), b.dim(-2) * b.dim(-1), a.dim(-2) * b.dim(-1)};
  const size_t bytes = itemSize(a.dtype());
  for (size_t i = 0; i < 2; ++i) {
    for (int64_t& stride : matrices[i].strides) stride *= counts[i];
  }
  Kernel kernel{kernels::Routine::WideProduct};
  if (bytes < sizeof(kernels::Wide))
    kernel.scratchBytes = (counts[0] + counts[1] + counts[2]) * int64_t{sizeof(kernels::Wide)};
  kernel.add(kernels::WideProductOf<int64_t>{gridOf(matrices[0].shape), stridedOf(matrices[0], 0, bytes),
                                             stridedOf(matrices[1], 1, bytes), a.dtype(), elementCount(batch),
                                             a.dim(-2), a.dim(-1), b.dim(-1)});
  return kernel;
}

Values matmulGradient(const Backward& b) {
  const Value& g = b.gradient();
  Values gradients(2);
  if (b.wanted[0]) gradients[0] = matmul(g, transpose(b.input(1)));
  if (b.wanted[1]) {
    // One weight for the whole batch: sum inside the product, not after it.
    gradients[1] = b.input(1).rank() == 2 ? matmul(transpose(flatten(b.input(0), 0, -2)), flatten(g, 0, -2))
                                          : matmul(transpose(b.input(0)), g);
  }
  return gradients;
}

Value matmulNow(const Values& in) {
  if (in[0].rank() == 0 || in[1].rank() == 0) {
    fail(ErrorCode::Shape, "cannot multiply {} by {}: a scalar is not a matrix", in[0].shape(),
         in[1].shape());
  }
  const bool isRow = in[0].rank() == 1;
  const bool isColumn = in[1].rank() == 1;
  Value product = applyOne(
      prim::kMatmul, promoted({isRow ? unsqueeze(in[0], 0) : in[0], isColumn ? unsqueeze(in[1], 1) : in[1]}));
  if (isRow) product = squeeze(product, {-2});
  return isColumn ? squeeze(product, {-1}) : product;
}

}  // namespace

const Primitive prim::kMatmul{"matmul", inferMatmul, matmulGradient, batchElementwise, matmulKernel};

namespace ops {

Value matmul(const Value& a, const Value& b) { return composite("matmul", {a, b}, matmulNow); }

Value linear(const Value& x, const Value& weight, const Value& bias) {
  const Value product = matmul(x, transpose(weight));
  return bias ? product + bias : product;
}

}  // namespace ops
}  // namespace reflexarc
