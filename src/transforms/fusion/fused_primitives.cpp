#include "transforms/fusion/fused_primitives.h"

#include "graph/ops.h"
#include "kernels/product.h"
#include "kernels/reduce.h"

namespace reflexarc::fusion {
namespace {

struct Correspondence {
  const Primitive* primitive;
  Operation operation;
};

constexpr Correspondence kElementwise[] = {
    {&prim::kNeg, Operation::Neg},
    {&prim::kAbs, Operation::Abs},
    {&prim::kSign, Operation::Sign},
    {&prim::kFloor, Operation::Floor},
    {&prim::kCeil, Operation::Ceil},
    {&prim::kRound, Operation::Round},
    {&prim::kSqrt, Operation::Sqrt},
    {&prim::kExp, Operation::Exp},
    {&prim::kExpm1, Operation::Expm1},
    {&prim::kLog, Operation::Log},
    {&prim::kLog1p, Operation::Log1p},
    {&prim::kSin, Operation::Sin},
    {&prim::kCos, Operation::Cos},
    {&prim::kErf, Operation::Erf},
    {&prim::kTanh, Operation::Tanh},
    {&prim::kSigmoid, Operation::Sigmoid},
    {&prim::kRelu, Operation::Relu},
    {&prim::kSoftplus, Operation::Softplus},
    {&prim::kElu, Operation::Elu},
    {&prim::kAdd, Operation::Add},
    {&prim::kSub, Operation::Sub},
    {&prim::kMul, Operation::Mul},
    {&prim::kDiv, Operation::Div},
    {&prim::kPow, Operation::Pow},
    {&prim::kMaximum, Operation::Maximum},
    {&prim::kMinimum, Operation::Minimum},
    {&prim::kEqual, Operation::Equal},
    {&prim::kLess, Operation::Less},
    {&prim::kLessEqual, Operation::LessEqual},
};

Types inferFused(const Node& node) {
  Dtype dtype = node.inputs[0].dtype();
  if (node.is(kChain)) dtype = operationAt(node, 0) >= Operation::Equal ? Dtype::Bool : Dtype::Float32;
  return {{dtype, node.attributes.lists.back()}};
}

/// Where each element of a view lies in its source, as a flat list.
Value positionsOf(const View& view) {
  Dims positions{view.offset};
  for (size_t axis = 0; axis < view.rank(); ++axis) {
    Dims longer;
    for (const int64_t position : positions) {
      for (int64_t i = 0; i < view.shape[axis]; ++i) longer.push_back(position + i * view.strides[axis]);
    }
    positions = std::move(longer);
  }
  return ops::integers(positions);
}

Value gathered(const View& view, const Shape& shape) {
  return ops::reshape(ops::take(ops::reshape(view.source, {-1}), positionsOf(view), 0), shape);
}

Value gathered(const View& view) { return gathered(view, view.shape); }

Value spelledOut(Operation operation, const Value& a, const Value& b, const Value& carried) {
  switch (operation) {
    case Operation::Copy:
      return a;
    case Operation::FromBytes:
      return ops::cast(a, Dtype::Float32);
    case Operation::Silu:
      return a * ops::sigmoid(a);
    case Operation::FlushTiny:
      return ops::where(ops::lt(ops::abs(a), 0x1p-100), 0.0, a);
    case Operation::Elu:
      return ops::where(ops::gt(a, 0.0), a, b * ops::expm1(a));
    case Operation::Prelu:
      return ops::where(ops::gt(a, 0.0), a, a * b);
    case Operation::Overwrite:
      return ops::where(a, b, carried);
    default:
      const Correspondence* entry = kElementwise;
      while (entry->operation != operation) ++entry;
      return applyOne(*entry->primitive, operation < Operation::Elu ? Values{a} : Values{a, b});
  }
}

Values decomposeAssemble(const Node& node) {
  Value result = ops::full({elementCount(node.type().shape)}, 0, node.type().dtype);
  const size_t count = node.inputs.size();
  for (size_t i = 0; i < count; ++i) {
    result = ops::putAlong(result, positionsOf(View::at(node, count + i)), gathered(View::at(node, i), {-1}),
                           0, ops::Combine::Replace);
  }
  return {ops::reshape(result, node.type().shape)};
}

Values decomposeChain(const Node& node) {
  Value carried;
  for (size_t at = 0; at < node.attributes.numbers.size(); at += 3) {
    const auto operand = [&](size_t which) {
      const int64_t index = node.integer(at + which);
      return index == kCarried ? carried : gathered(View::at(node, index));
    };
    carried = spelledOut(operationAt(node, at), operand(1), operand(2), carried);
  }
  return {carried};
}

Values decomposeProduct(const Node& node) {
  const Views views = viewsOf(node);
  const Shape& shape = node.type().shape;
  const size_t axes = shape.size() - 1;
  const int64_t depth = elementCount(views[0].shape, axes, views[0].rank());
  View packed = views[1].withoutRepeats(axes);
  const Shape matrices = joinDims(subDims(packed.shape, 0, axes), {depth, -1});
  const int64_t width = shape.back() <= kernels::kNarrowColumns ? 1 : kernels::kPanelWidth;
  const int64_t panels = packed.shape[axes] / (depth * width);
  packed = packed.sliced(axes, 0, width).withAxis(axes, panels, depth * width).withAxis(axes, depth, width);

  const Value left = gathered(views[0], joinDims(subDims(shape, 0, axes), {1, depth}));
  Value result =
      ops::reshape(ops::matmul(left, ops::slice(gathered(packed, matrices), -1, 0, shape.back())), shape);
  for (size_t i = 2; i < views.size(); ++i) result = result + gathered(views[i]);
  return {spelledOut(operationAt(node, 0), result, ops::scalar(node.number(1)), {})};
}

Values decomposeTaps(const Node& node) {
  const Shape& shape = node.type().shape;
  const int64_t channels = shape.back();
  Value taps = gathered(View::at(node, 0), {elementCount(shape) / channels, -1, channels});
  if (node.inputs.size() > 1) taps = taps * gathered(View::at(node, 1), {-1, channels});
  const bool isSum = node.integer() == static_cast<int>(kernels::Reduction::Sum);
  return {ops::reshape(isSum ? ops::sum(taps, {1}) : ops::max(taps, {1}), shape)};
}

}  // namespace

const Primitive kStrided{
    .name = "copy",
    .infer = inferFused,
    .decompose = [](const Node& node) { return Values{gathered(View::at(node, 0))}; },
};
const Primitive kAssemble{.name = "assemble", .infer = inferFused, .decompose = decomposeAssemble};
const Primitive kChain{.name = "elementwise", .infer = inferFused, .decompose = decomposeChain};
const Primitive kProduct{.name = "product", .infer = inferFused, .decompose = decomposeProduct};
const Primitive kTaps{.name = "taps", .infer = inferFused, .decompose = decomposeTaps};
const Primitive kLayerNorm{
    .name = "layerNorm",
    .infer = [](const Node& node) { return Types{node.inputs[0].type()}; },
    .decompose =
        [](const Node& node) {
          return Values{applyOne(prim::kNormalize, {node.inputs[0]}, node.attributes) * node.inputs[1] +
                        node.inputs[2]};
        },
};
const Primitive kLink{
    .name = "link",
    .infer = [](const Node& node) { return Types{node.inputs[0].type()}; },
    .decompose =
        [](const Node& node) {
          return Values{spelledOut(operationAt(node, 0), node.inputs[0], node.inputs.back(), {})};
        },
};

Value applyFused(const Primitive& primitive, const Views& views, const Shape& shape,
                 std::vector<double> numbers) {
  Values inputs;
  Attributes attributes{.numbers = std::move(numbers)};
  for (const View& view : views) {
    if (view.source) inputs.push_back(view.source);
    // Axes of one element get one stride, so that equal nodes are seen to be equal.
    Dims strides = view.broadcast(view.shape).strides;
    strides.push_back(view.offset);
    attributes.lists.push_back(view.shape);
    attributes.lists.push_back(std::move(strides));
  }
  attributes.lists.push_back(shape);
  return applyOne(primitive, std::move(inputs), std::move(attributes));
}

Views viewsOf(const Node& node) {
  Views views;
  for (size_t i = 0; i < node.attributes.lists.size() / 2; ++i) views.push_back(View::at(node, i));
  return views;
}

std::optional<Operation> operationOf(const Node& node) {
  if (node.is(kLink)) return operationAt(node, 0);
  for (const Correspondence& entry : kElementwise) {
    if (node.is(*entry.primitive) && node.inputs[0].dtype() == Dtype::Float32) return entry.operation;
  }
  return std::nullopt;
}

int64_t weightRangeOf(const Node& product) {
  const int64_t size = elementCount(product.inputs[1].shape());
  const bool hasRange =
      product.type().shape.back() >= kernels::kFewestSparseColumns && size % kernels::kPanelWidth != 0;
  return hasRange ? size - 2 : -1;
}

bool isBias(const View& addend, const View& weights) {
  for (size_t axis = 0; axis + 1 < addend.rank(); ++axis) {
    if (weights.repeats(axis) && addend.strides[axis] != 0) return false;
  }
  return true;
}

}  // namespace reflexarc::fusion
