// Sums, extrema and orderings along axes.
#include <algorithm>

#include "graph/ops/rules.h"
#include "kernels/general.h"

namespace reflexarc {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

using kernels::LineWork;
using prim::Ranking;

const Dims& axesOf(const Node& node) { return node.as<prim::Reduced>().axes; }

Types inferReduction(const Node& node) {
  TensorType type = node.inputs[0].type();
  for (const int64_t axis : axesOf(node)) type.shape[axis] = 1;
  return {type};
}

Values batchReduction(const Batched& b) {
  Dims axes = axesOf(b.node);
  for (int64_t& axis : axes) ++axis;
  return applyAll(*b.node.primitive, b.inputs, {prim::Reduced{axes}});
}

Values batchRanking(const Batched& b) {
  const auto& [axis, largestFirst] = b.node.as<Ranking>();
  return applyAll(*b.node.primitive, b.inputs, {Ranking{axis + 1, largestFirst}});
}

template <Combine kCombine>
Kernel reduction(const Node& node) {
  const Shape& shape = node.inputs[0].shape();
  return accumulateKernel(node, kCombine, Layout::rowMajor(shape),
                          {shape, broadcastStrides(node.type().shape, shape)});
}

/// Ties share the gradient evenly.
Values extremumGradient(const Backward& b) {
  const Value chosen = cast(eq(b.input(), b.output()), b.input().dtype());
  return {b.gradient() / sum(chosen, axesOf(b.node), true) * chosen};
}

/// By halves, so that its gradients need no division and hold at zeros.
Values decomposeProd(const Node& node) {
  Value x = node.inputs[0];
  if (elementCount(x.shape()) == 0) return {full(node.type().shape, 1, x.dtype())};
  for (const int64_t axis : axesOf(node)) {
    while (x.dim(axis) > 1) {
      const int64_t half = x.dim(axis) / 2;
      const Values parts = split(x, {half, half, x.dim(axis) % 2}, axis);
      x = concat({parts[0] * parts[1], parts[2]}, axis);
    }
  }
  return {x};
}

Kernel linesKernel(const Node& node, int64_t axis, LineWork work) {
  const Value& x = node.inputs[0];
  Kernel kernel{.routine = kernels::Routine::AlongLines,
                .scratchBytes = 2 * x.dim(axis) * int64_t{sizeof(kernels::Wide)}};
  if (work == LineWork::CumSum) kernel.onElements(kernels::Operation::Add, x.dtype());
  kernel.add(kernels::LinesOf<int64_t>{work, x.dtype(), elementCount(x.shape(), 0, axis), x.dim(axis),
                                       elementCount(x.shape(), axis + 1, x.rank())});
  return kernel;
}

Kernel rankingKernel(const Node& node) {
  const auto& [axis, largestFirst] = node.as<Ranking>();
  if (node.is(prim::kArgMax))
    return linesKernel(node, axis, largestFirst ? LineWork::ArgMax : LineWork::ArgMin);
  return linesKernel(node, axis, largestFirst ? LineWork::SortFalling : LineWork::SortRising);
}

Types inferArgMax(const Node& node) {
  Shape shape = node.inputs[0].shape();
  const int64_t axis = node.as<Ranking>().axis;
  if (shape[axis] == 0) fail(ErrorCode::Shape, "axis {} of {} is empty", axis, shape);
  shape[axis] = 1;
  return {{Dtype::Int64, shape}};
}

Value reduce(const Primitive& primitive, const Value& x, const Dims& axes, bool keepDims) {
  if (axes.empty()) return x;
  const Value reduced = applyOne(primitive, {x}, {prim::Reduced{normalizeAxes(axes, x.rank())}});
  return keepDims ? reduced : squeeze(reduced, axes);
}

Value countable(const Value& x) { return x.dtype() == Dtype::Bool ? cast(x, Dtype::Int64) : x; }

double countOver(const Value& x, const Dims& axes) {
  return static_cast<double>(elementCount(pickDims(x.shape(), normalizeAxes(axes, x.rank()))));
}

Value argExtreme(const Value& x, int64_t axis, bool keepDims, bool smallest) {
  const Value index = applyOne(prim::kArgMax, {x}, {Ranking{normalizeAxis(axis, x.rank()), !smallest}});
  return keepDims ? index : squeeze(index, {axis});
}

}  // namespace

const Primitive prim::kSum{
    .name = "sum",
    .infer = inferReduction,
    .gradient = [](const Backward& b) -> Values { return {broadcastTo(b.gradient(), b.input().shape())}; },
    .batch = batchReduction,
    .reference = reduction<Combine::Add>,
};
const Primitive prim::kMax{"max", inferReduction, extremumGradient, batchReduction, reduction<Combine::Max>};
const Primitive prim::kMin{"min", inferReduction, extremumGradient, batchReduction, reduction<Combine::Min>};
const Primitive prim::kProd{
    "prod", inferReduction, nullptr, batchReduction, reduction<Combine::Multiply>, decomposeProd};

const Primitive prim::kArgMax{
    .name = "argmax",
    .infer = inferArgMax,
    .batch = batchRanking,
    .reference = rankingKernel,
    .flags = Primitive::kPiecewiseConstant,
};

const Primitive prim::kCumSum{
    .name = "cumsum",
    .infer = sameAsInput,
    .gradient = [](const Backward& b) -> Values {
      const int64_t axis = b.node.as<Along>().axis;
      return {flip(cumSum(flip(b.gradient(), axis), axis), axis)};
    },
    .batch = [](const Batched& b) -> Values { return {cumSum(b.inputs[0], b.node.as<Along>().axis + 1)}; },
    .reference = [](const Node& node) { return linesKernel(node, node.as<Along>().axis, LineWork::CumSum); },
};

const Primitive prim::kArgSort{
    .name = "argsort",
    .infer = [](const Node& node) -> Types {
      return {{Dtype::Int64, node.inputs[0].shape()}};
    },
    .batch = batchRanking,
    .reference = rankingKernel,
    .flags = Primitive::kPiecewiseConstant,
};

namespace ops {

Dims allAxes(const Value& x) { return dimRange(0, static_cast<int64_t>(x.rank())); }

Value sum(const Value& x, const Dims& axes, bool keepDims) {
  return reduce(prim::kSum, countable(x), axes, keepDims);
}
Value prod(const Value& x, const Dims& axes, bool keepDims) {
  return reduce(prim::kProd, countable(x), axes, keepDims);
}
Value max(const Value& x, const Dims& axes, bool keepDims) { return reduce(prim::kMax, x, axes, keepDims); }
Value min(const Value& x, const Dims& axes, bool keepDims) { return reduce(prim::kMin, x, axes, keepDims); }

Value mean(const Value& x, const Dims& axes, bool keepDims) {
  return composite1("mean", x,
                    [=](const Value& v) { return sum(asFloat(v), axes, keepDims) / countOver(v, axes); });
}

Value variance(const Value& x, const Dims& axes, bool keepDims, double correction) {
  return composite1("variance", x, [=](const Value& v) {
    return sum(square(v - mean(v, axes, true)), axes, keepDims) /
           std::max(countOver(v, axes) - correction, 0.0);
  });
}

Value deviation(const Value& x, const Dims& axes, bool keepDims, double correction) {
  const Value squared = variance(x, axes, keepDims, correction);
  const Value isFlat = eq(squared, 0.0);
  return where(isFlat, 0.0, sqrt(where(isFlat, 1.0, squared)));
}

Value logSumExp(const Value& x, const Dims& axes, bool keepDims) {
  const Value largest = stopGradient(max(asFloat(x), axes, true));
  const Value shift = where(isInf(largest), 0.0, largest);
  const Value result = log(sum(exp(x - shift), axes, true)) + shift;
  return keepDims ? result : squeeze(result, axes);
}

Value argMax(const Value& x, int64_t axis, bool keepDims) { return argExtreme(x, axis, keepDims, false); }
Value argMin(const Value& x, int64_t axis, bool keepDims) { return argExtreme(x, axis, keepDims, true); }

Value cumSum(const Value& x, int64_t axis) {
  return applyOne(prim::kCumSum, {countable(x)}, {prim::Along{normalizeAxis(axis, x.rank())}});
}

Value argSort(const Value& x, int64_t axis, bool descending) {
  return applyOne(prim::kArgSort, {x}, {Ranking{normalizeAxis(axis, x.rank()), descending}});
}

Values topK(const Value& x, int64_t k, int64_t axis, bool largest) {
  return compositeAll("topk", {x}, [=](const Values& in) {
    const int64_t size = in[0].dim(axis);
    if (k < 0 || (size != kUnknown && k > size))
      fail(ErrorCode::Shape, "cannot take {} from an axis of {}", k, size);
    const Value indices = slice(argSort(in[0], axis, largest), axis, 0, k);
    return Values{takeAlong(in[0], indices, axis), indices};
  });
}

}  // namespace ops
}  // namespace reflexarc
