#include "transforms/fusion/fused_primitives.h"

#include "graph/ops.h"
#include "kernels/product.h"
#include "kernels/reduce.h"

namespace reflexarc::fusion {
namespace {

Types inferFused(const Node& node) {
  const auto& settings = node.as<Fused>();
  Dtype dtype = node.inputs[0].dtype();
  if (node.is(kChain)) dtype = givesBools(settings.links[0].operation) ? Dtype::Bool : Dtype::Float32;
  return {{dtype, settings.shape}};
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
  if (operation == Operation::FromBytes) return ops::cast(a, Dtype::Float32);
  if (operation == Operation::Overwrite) return ops::where(a, b, carried);
  return applyOne(prim::kElementwise[indexOf(operation)], takesTwo(operation) ? Values{a, b} : Values{a});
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
  const auto operand = [&](int index) {
    return index == kCarried ? carried : gathered(View::at(node, index));
  };
  for (const auto& [operation, a, b] : node.as<Fused>().links)
    carried = spelledOut(operation, operand(a), operand(b), carried);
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
  return {spelledOut(node.as<Fused>().activation, result, ops::scalar(node.as<Fused>().parameter), {})};
}

Values decomposeTaps(const Node& node) {
  const Shape& shape = node.type().shape;
  const int64_t channels = shape.back();
  Value taps = gathered(View::at(node, 0), {elementCount(shape) / channels, -1, channels});
  if (node.inputs.size() > 1) taps = taps * gathered(View::at(node, 1), {-1, channels});
  const bool isSum = node.as<Fused>().reduction == kernels::Reduction::Sum;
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

void Fused::spell(Spelling& spelling) const {
  spelling.add(layouts.size(), shape, activation, parameter, weightRange, reduction);
  for (const Layout& layout : layouts) spelling.add(layout.shape, layout.strides, layout.offset);
  for (const Link& link : links) spelling.add(link.operation, link.a, link.b);
}

Value applyFused(const Primitive& primitive, const Views& views, const Shape& shape, Fused settings) {
  Values inputs;
  inputs.reserve(views.size());
  settings.layouts.clear();
  settings.layouts.reserve(views.size());
  for (const View& view : views) {
    if (view.source) inputs.push_back(view.source);
    Layout& layout = settings.layouts.emplace_back(view.layout());
    // Axes of one element get one stride, so that equal nodes are seen to be equal.
    for (size_t axis = 0; axis < view.rank(); ++axis) {
      if (view.shape[axis] <= 1) layout.strides[axis] = 0;
    }
  }
  settings.shape = shape;
  return applyOne(primitive, std::move(inputs), {std::move(settings)});
}

Views viewsOf(const Node& node) {
  const size_t count = node.as<Fused>().layouts.size();
  Views views;
  views.reserve(count + 2);
  for (size_t i = 0; i < count; ++i) views.push_back(View::at(node, i));
  return views;
}

std::optional<Operation> laneOperationOf(const Node& node) {
  const std::optional<Operation> operation = operationOf(*node.primitive);
  const bool hasLanes = operation && kernels::kPlaneKernels[indexOf(*operation)] != nullptr;
  return hasLanes && node.inputs[0].dtype() == Dtype::Float32 ? operation : std::nullopt;
}

bool isBias(const View& addend, const View& weights) {
  for (size_t axis = 0; axis + 1 < addend.rank(); ++axis) {
    if (weights.repeats(axis) && addend.strides[axis] != 0) return false;
  }
  return true;
}

}  // namespace reflexarc::fusion
