// Sums, extrema and orderings along axes.
#include <algorithm>
#include <cmath>

#include "core/strided.h"
#include "graph/ops/rules.h"

namespace reflexarc {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

Types inferReduction(const Node& node) {
  TensorType type = node.inputs[0].type();
  for (const int64_t axis : node.list()) type.shape[axis] = 1;
  return {type};
}

Values batchReduction(const Batched& b) {
  Dims axes = b.node.list();
  for (int64_t& axis : axes) ++axis;
  return applyAll(*b.node.primitive, b.inputs, {.lists = {axes}});
}

Values batchAlongAxis(const Batched& b) {
  Attributes attributes = b.node.attributes;
  ++attributes.numbers[0];
  return applyAll(*b.node.primitive, b.inputs, attributes);
}

Wide emptyResult(Combine combine, Dtype dtype) {
  const bool isMax = combine == Combine::Max;
  if (!isMax && combine != Combine::Min) {
    const int64_t neutral = combine == Combine::Add ? 0 : 1;
    return isFloat(dtype) ? Wide{.real = static_cast<double>(neutral)} : Wide{.integer = neutral};
  }
  if (isFloat(dtype)) return {.real = isMax ? -INFINITY : INFINITY};
  if (dtype == Dtype::Bool || dtype == Dtype::Uint8) return {.integer = isMax ? 0 : UINT8_MAX};
  const int64_t largest = INT64_MAX >> (64 - 8 * itemSize(dtype));
  return {.integer = isMax ? -largest - 1 : largest};
}

Kernel reductionKernel(const Node& node, Combine combine) {
  const Value& x = node.inputs[0];
  const Dtype dtype = x.dtype();
  const size_t count = elementCount(node.type().shape);
  const StridedLoop loop(x.shape(), {broadcastStrides(node.type().shape, x.shape())});
  return {[=, start = emptyResult(combine, dtype), arithmetic = arithmeticOf(combine)](void* const* data) {
            auto* totals = static_cast<Wide*>(data[2]);
            std::fill_n(totals, count, start);
            std::array<Wide, 64> block;
            for (StridedCursor at(loop, block.size()); at.next();) {
              loadWide(dtype, data[0], static_cast<ptrdiff_t>(at.flat()), 1, at.count(), block.data());
              for (size_t i = 0; i < at.count(); ++i) {
                Wide& total = totals[at.offset(0) + i * at.stride(0)];
                total = arithmetic.apply(isFloat(dtype), total, block[i]);
              }
            }
            storeWide(totals, isFloat(dtype), count, dtype, data[1], 0);
          },
          byteCount(Dtype::Float64, node.type().shape)};
}

template <Combine kCombine>
Kernel reduction(const Node& node) {
  return reductionKernel(node, kCombine);
}

/// Ties share the gradient evenly.
Values extremumGradient(const Backward& b) {
  const Value chosen = cast(eq(b.input(), b.output()), b.input().dtype());
  return {b.gradient() / sum(chosen, b.node.list(), true) * chosen};
}

/// By halves, so that its gradients need no division and hold at zeros.
Values decomposeProd(const Node& node) {
  Value x = node.inputs[0];
  if (elementCount(x.shape()) == 0) return {full(node.type().shape, 1, x.dtype())};
  for (const int64_t axis : node.list()) {
    while (x.dim(axis) > 1) {
      const int64_t half = x.dim(axis) / 2;
      const Values parts = split(x, {half, half, x.dim(axis) % 2}, axis);
      x = concat({parts[0] * parts[1], parts[2]}, axis);
    }
  }
  return {x};
}

/// Calls `visit(line, out)` for each line along an axis, with the line widened into the scratch space, and
/// writes the `outSize` values that it leaves in `out`.
Kernel alongAxis(const Node& node, size_t axis, std::function<void(const Wide*, size_t, Wide*)> visit) {
  const AroundAxis around(node.inputs[0].shape(), axis);
  const Dtype from = node.inputs[0].dtype();
  const Dtype to = node.type().dtype;
  const size_t outSize = node.type().shape[axis];
  return {[=, visit = std::move(visit)](void* const* data) {
            auto* line = static_cast<Wide*>(data[2]);
            Wide* out = line + around.size;
            for (size_t outer = 0; outer < around.outer; ++outer) {
              for (size_t inner = 0; inner < around.inner; ++inner) {
                loadWide(from, data[0], static_cast<ptrdiff_t>(outer * around.size * around.inner + inner),
                         static_cast<ptrdiff_t>(around.inner), around.size, line);
                visit(line, around.size, out);
                for (size_t i = 0; i < outSize; ++i) {
                  storeWide(out + i, isFloat(to), 1, to, data[1],
                            (outer * outSize + i) * around.inner + inner);
                }
              }
            }
          },
          byteCount(Dtype::Float64, {2, static_cast<int64_t>(around.size)})};
}

/// With NaN above every number.
bool isAbove(bool isReal, Wide a, Wide b) {
  return isReal ? a.real > b.real || (std::isnan(a.real) && !std::isnan(b.real)) : a.integer > b.integer;
}

Kernel argMaxKernel(const Node& node) {
  const bool isReal = isFloat(node.inputs[0].dtype());
  return alongAxis(
      node, node.integer(), [=, smallest = node.number(1) != 0](const Wide* line, size_t size, Wide* out) {
        size_t best = 0;
        for (size_t i = 1; i < size && !(isReal && std::isnan(line[best].real)); ++i) {
          const bool wins =
              smallest ? isAbove(isReal, line[best], line[i]) : isAbove(isReal, line[i], line[best]);
          if (wins || (isReal && std::isnan(line[i].real))) best = i;
        }
        out->integer = static_cast<int64_t>(best);
      });
}

Kernel cumSumKernel(const Node& node) {
  return alongAxis(node, node.integer(),
                   [isReal = isFloat(node.type().dtype)](const Wide* line, size_t size, Wide* out) {
                     out[0] = line[0];
                     for (size_t i = 1; i < size; ++i)
                       out[i] = arithmeticOf(Combine::Add).apply(isReal, out[i - 1], line[i]);
                   });
}

Kernel argSortKernel(const Node& node) {
  const bool isReal = isFloat(node.inputs[0].dtype());
  const bool descending = node.number() != 0;
  return alongAxis(node, node.inputs[0].rank() - 1, [=](const Wide* line, size_t size, Wide* out) {
    const auto comesFirst = [&](Wide a, Wide b) {
      if (isAbove(isReal, line[a.integer], line[b.integer])) return descending;
      return isAbove(isReal, line[b.integer], line[a.integer]) ? !descending : a.integer < b.integer;
    };
    for (size_t i = 0; i < size; ++i) out[i].integer = static_cast<int64_t>(i);
    // A heap needs no memory, and much less code than std::sort.
    std::make_heap(out, out + size, comesFirst);
    std::sort_heap(out, out + size, comesFirst);
  });
}

Types inferArgMax(const Node& node) {
  Shape shape = node.inputs[0].shape();
  if (shape[node.integer()] == 0) fail(ErrorCode::Shape, "axis {} of {} is empty", node.integer(), shape);
  shape[node.integer()] = 1;
  return {{Dtype::Int64, shape}};
}

Value reduce(const Primitive& primitive, const Value& x, const Dims& axes, bool keepDims) {
  if (axes.empty()) return x;
  const Value reduced = applyOne(primitive, {x}, {.lists = {normalizeAxes(axes, x.rank())}});
  return keepDims ? reduced : squeeze(reduced, axes);
}

Value countable(const Value& x) { return x.dtype() == Dtype::Bool ? cast(x, Dtype::Int64) : x; }

double countOver(const Value& x, const Dims& axes) {
  return static_cast<double>(elementCount(pickDims(x.shape(), normalizeAxes(axes, x.rank()))));
}

Value argExtreme(const Value& x, int64_t axis, bool keepDims, bool smallest) {
  const auto at = static_cast<double>(normalizeAxis(axis, x.rank()));
  const Value index = applyOne(prim::kArgMax, {x}, {.numbers = {at, smallest ? 1.0 : 0.0}});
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
    .batch = batchAlongAxis,
    .reference = argMaxKernel,
    .flags = Primitive::kPiecewiseConstant,
};

const Primitive prim::kCumSum{
    .name = "cumsum",
    .infer = sameAsInput,
    .gradient = [](const Backward& b) -> Values {
      const int64_t axis = b.node.integer();
      return {flip(cumSum(flip(b.gradient(), axis), axis), axis)};
    },
    .batch = batchAlongAxis,
    .reference = cumSumKernel,
};

const Primitive prim::kArgSort{
    .name = "argsort",
    .infer = [](const Node& node) -> Types {
      return {{Dtype::Int64, node.inputs[0].shape()}};
    },
    .batch = batchElementwise,
    .reference = argSortKernel,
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

Value logSumExp(const Value& x, const Dims& axes, bool keepDims) {
  const Value largest = stopGradient(max(asFloat(x), axes, true));
  const Value shift = where(isInf(largest), 0.0, largest);
  const Value result = log(sum(exp(x - shift), axes, true)) + shift;
  return keepDims ? result : squeeze(result, axes);
}

Value argMax(const Value& x, int64_t axis, bool keepDims) { return argExtreme(x, axis, keepDims, false); }
Value argMin(const Value& x, int64_t axis, bool keepDims) { return argExtreme(x, axis, keepDims, true); }

Value cumSum(const Value& x, int64_t axis) {
  return applyOne(prim::kCumSum, {countable(x)},
                  {.numbers = {static_cast<double>(normalizeAxis(axis, x.rank()))}});
}

Value argSort(const Value& x, int64_t axis, bool descending) {
  return moveAxis(applyOne(prim::kArgSort, {moveAxis(x, axis, -1)}, {.numbers = {descending ? 1.0 : 0.0}}),
                  -1, axis);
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
