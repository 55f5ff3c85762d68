// Leaves, constants, and the markers that transforms look for.
#include "graph/ops/rules.h"

namespace reflexarc {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)
constexpr uint8_t kMarker = Primitive::kPinned | Primitive::kView;

Types inferExample(const Node& node) {
  const Value& batch = node.inputs[0];
  if (batch.rank() == 0) fail(ErrorCode::Shape, "a batched value needs a leading axis, but this is a scalar");
  return {{batch.dtype(), subDims(batch.shape(), 1)}};
}

/// The first row, which is what a demand sees; `batchOver` then checks that the others agree.
Values firstRow(const Node& node) {
  const Value& batch = node.inputs[0];
  return {batch.dim(0) == 0 ? full(node.type().shape, 0, batch.dtype()) : select(batch, 0, 0)};
}

}  // namespace

const Primitive prim::kConstant{.name = "constant"};
const Primitive prim::kPlaceholder{.name = "placeholder"};
const Primitive prim::kVariable{.name = "variable"};
const Primitive prim::kSizes{.name = "sizes"};

const Primitive prim::kIdentity{
    .name = "identity",
    .infer = sameAsInput,
    .gradient = [](const Backward& b) -> Values { return {b.gradient()}; },
    .batch = batchElementwise,
    .flags = kMarker,
};

const Primitive prim::kStopGradient{
    .name = "stopGradient",
    .infer = sameAsInput,
    .batch = batchElementwise,
    .flags = kMarker | Primitive::kPiecewiseConstant,
};

const Primitive prim::kStraightThrough{
    .name = "straightThrough",
    .infer = sameAsInput,
    .gradient = [](const Backward& b) -> Values {
      return {{}, b.gradient()};
    },
    .batch =
        [](const Batched& b) {
          return rebuild(b.node, {b.withBatch(0), b.inputs[1]});
        },
    .flags = kMarker,
};

const Primitive prim::kExample{
    .name = "example",
    .infer = inferExample,
    .gradient = [](const Backward& b) -> Values {
      Dims after(b.input().rank(), 0);
      after[0] = b.input().dim(0) - 1;
      return {pad(unsqueeze(b.gradient(), 0), Dims(after.size(), 0), after)};
    },
    .batch = [](const Batched& b) { return rebuild(b.node, {transpose(b.inputs[0], 0, 1)}); },
    .decompose = firstRow,
    .flags = Primitive::kPinned,
};

namespace ops {

Value scalar(double value, Dtype dtype) { return constant(Tensor::full(dtype, {}, value)); }

Value integers(const Dims& values) {
  return constant(Tensor::fromIntegers(Dtype::Int64, {static_cast<int64_t>(values.size())}, values));
}

Value full(const Shape& shape, double value, Dtype dtype) { return broadcastTo(scalar(value, dtype), shape); }

Value fullLike(const Value& x, double value) {
  return composite1("fullLike", x,
                    [=](const Value& like) { return full(like.shape(), value, like.dtype()); });
}

Value arange(int64_t count, Dtype dtype) {
  if (count == kUnknown && scope().stage == Stage::Inferring) return placeholder({dtype, {kUnknown}});
  // A long range is left for the plan to compute, which it may never need to.
  constexpr int64_t kLongestConstant = 1 << 16;
  if (count > kLongestConstant) return cast(cumSum(full({count}, 1, Dtype::Int64), 0) - 1.0, dtype);
  const Tensor numbers(Dtype::Int64, {count});
  for (int64_t i = 0; i < count; ++i) numbers.data<int64_t>()[i] = i;
  return constant(numbers.converted(dtype));
}

Value sizeOf(const Value& x, int64_t axis) {
  return composite1("size", x,
                    [=](const Value& v) { return scalar(static_cast<double>(v.dim(axis)), Dtype::Int64); });
}

Value identity(const Value& x) { return applyOne(prim::kIdentity, {x}); }
Value stopGradient(const Value& x) { return applyOne(prim::kStopGradient, {x}); }

}  // namespace ops
}  // namespace reflexarc
