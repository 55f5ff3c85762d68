// Matrix products.
#include <Eigen/Core>

#include "core/convert.h"
#include "core/strided.h"
#include "graph/evaluate.h"
#include "graph/ops/rules.h"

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

struct ProductSize {
  Eigen::Index rows;
  Eigen::Index depth;
  Eigen::Index columns;
};

/// One row at a time: unlike Eigen's blocked product it needs no memory, and sums alike in every batch.
template <class T>
void multiply(ProductSize size, const void* left, const void* right, void* result) {
  using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  const Eigen::Map<const Matrix> a(static_cast<const T*>(left), size.rows, size.depth);
  const Eigen::Map<const Matrix> b(static_cast<const T*>(right), size.depth, size.columns);
  Eigen::Map<Matrix> out(static_cast<T*>(result), size.rows, size.columns);
  out.setZero();
  for (Eigen::Index row = 0; row < size.rows; ++row) {
    for (Eigen::Index k = 0; k < size.depth; ++k) out.row(row) += a(row, k) * b.row(k);
  }
}

/// Floats multiply as float64, and integers as 64 bits that wrap.
Kernel matmulKernel(const Node& node) {
  const Value& a = node.inputs[0];
  const Value& b = node.inputs[1];
  const Dtype dtype = a.dtype();
  const Dtype wide = isFloat(dtype) ? Dtype::Float64 : Dtype::Int64;
  const ProductSize size{static_cast<Eigen::Index>(a.dim(-2)), static_cast<Eigen::Index>(a.dim(-1)),
                         static_cast<Eigen::Index>(b.dim(-1))};
  const Shape batch = batchAxes(node.type().shape);
  const StridedLoop loop(
      batch, {broadcastStrides(batchAxes(a.shape()), batch), broadcastStrides(batchAxes(b.shape()), batch)});
  const Dims counts{a.dim(-2) * a.dim(-1), b.dim(-2) * b.dim(-1), a.dim(-2) * b.dim(-1)};
  std::array<size_t, 3> offsets{};
  size_t scratchBytes = 0;
  for (size_t i = 0; i < 3 && dtype != wide; ++i)
    offsets[i] = reserveBytes(scratchBytes, byteCount(wide, {counts[i]}));
  return {[=](void* const* data) {
            for (StridedCursor at(loop, 1); at.next();) {
              std::array<uint8_t*, 3> stored{};
              std::array<uint8_t*, 3> widened{};
              for (size_t i = 0; i < 3; ++i) {
                stored[i] = static_cast<uint8_t*>(data[i]) +
                            (i < 2 ? at.offset(i) : at.flat()) * counts[i] * itemSize(dtype);
                widened[i] = dtype == wide ? stored[i] : static_cast<uint8_t*>(data[3]) + offsets[i];
                if (dtype != wide && i < 2) convertElements(dtype, stored[i], counts[i], wide, widened[i]);
              }
              (isFloat(dtype) ? multiply<double> : multiply<uint64_t>)(size, widened[0], widened[1],
                                                                       widened[2]);
              if (dtype != wide) convertElements(wide, widened[2], counts[2], dtype, stored[2]);
            }
          },
          scratchBytes};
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
