#include "transforms/fusion/fused_primitives.h"

#include "graph/ops.h"
#include "graph/recurrence.h"
#include "kernels/attention.h"
#include "kernels/quantized.h"
#include "kernels/reduce.h"

namespace reflexarc::fusion {
namespace {

Types inferFused(const Node& node) {
  const auto& settings = node.as<Fused>();
  Dtype dtype = node.inputs[0].dtype();
  if (node.is(kChain)) dtype = givesBools(settings.links[0].operation) ? Dtype::Bool : Dtype::Float32;
  if (node.is(kByteProduct)) dtype = settings.givesSums ? Dtype::Int32 : Dtype::Float32;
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

/// From packed [axes..., size] to [axes..., depth, columns]. Levels lie in pairs along the depth.
Value unpacked(const View& packed, int64_t depth, int64_t columns) {
  const size_t axes = packed.rank() - 1;
  const int64_t pair = packed.source.dtype() == Dtype::Float32 ? 1 : 2;
  const int64_t width = pair == 1 && columns <= kernels::kNarrowColumns ? 1 : kernels::kPanelWidth;
  const int64_t steps = (depth + pair - 1) / pair;
  const int64_t panelSize = steps * pair * width;
  const View all = packed.withoutRepeats(axes)
                       .sliced(axes, 0, width, pair)
                       .withAxis(axes, packed.shape[axes] / panelSize, panelSize)
                       .withAxis(axes, pair, 1)
                       .withAxis(axes, steps, pair * width);
  const Value matrices = gathered(all, joinDims(subDims(all.shape, 0, axes), {steps * pair, -1}));
  return ops::slice(ops::slice(matrices, -1, 0, columns), -2, 0, depth);
}

Values withAddendsAndActivation(const Node& node, Value result) {
  const auto& settings = node.as<Fused>();
  result = ops::reshape(result, settings.shape);
  for (size_t i = firstAddendOf(node); i < node.inputs.size(); ++i)
    result = result + gathered(View::at(node, i));
  if (settings.activation == Operation::Copy) return {result};
  return {spelledOut(settings.activation, result, ops::scalar(settings.parameter), {})};
}

Values decomposeProduct(const Node& node) {
  const Shape& shape = node.type().shape;
  const Shape axes = subDims(shape, 0, shape.size() - 1);
  const Value left = gathered(View::at(node, 0), joinDims(axes, {1, -1}));
  const Value weights = unpacked(View::at(node, 1), left.dim(-1), shape.back());
  if (node.is(kProduct)) return withAddendsAndActivation(node, ops::matmul(left, weights));
  const Value centred = ops::cast(left, Dtype::Int32) - node.inputs[kernels::kLeftZero];
  const Value sums = ops::reshape(ops::matmul(centred, weights), shape) -
                     gathered(View::at(node, kernels::kWeightZeros)) *
                         ops::reshape(ops::sum(centred, {-1}), joinDims(axes, {1}));
  return withAddendsAndActivation(
      node, node.as<Fused>().givesSums ? sums : sums * gathered(View::at(node, kernels::kScales)));
}

/// As [rows, taps, channels].
Value gatheredTaps(const Node& node, size_t input) {
  const Shape& shape = node.type().shape;
  return gathered(View::at(node, input), {elementCount(shape) / shape.back(), -1, shape.back()});
}

Values decomposeDepthwise(const Node& node) {
  return withAddendsAndActivation(node, ops::sum(gatheredTaps(node, 0) * gatheredTaps(node, 1), {1}));
}

Values decomposeWinograd(const Node& node) {
  const auto& settings = node.as<Fused>();
  const Value images = gathered(View::at(node, 0).permuted({0, 3, 1, 2}));
  const Value weights = gathered(View::at(node, 2).permuted({3, 2, 0, 1}));
  Dims after;
  for (const int64_t axis : {0, 1})
    after.push_back(settings.shape[1 + axis] + weights.dim(2) - 1 - images.dim(2 + axis) -
                    settings.padBefore[axis]);
  const Value whole = ops::pad(images, joinDims({0, 0}, settings.padBefore), joinDims({0, 0}, after));
  return withAddendsAndActivation(node, ops::moveAxis(ops::conv(whole, weights, {}, {}), 1, 3));
}

Values decomposeAttention(const Node& node) {
  const Shape& shape = node.type().shape;
  const int64_t keys = node.as<Fused>().keys;
  const Shape rows = joinDims(subDims(shape, 0, shape.size() - 1), {1, -1});
  const Value queries = gathered(View::at(node, kernels::kQueries), rows);
  Value scores = ops::matmul(queries, unpacked(View::at(node, kernels::kPackedKeys), queries.dim(-1), keys)) *
                 node.inputs[kernels::kScale];
  if (node.inputs.size() > kernels::kAttentionInputs)
    scores = scores + gathered(View::at(node, kernels::kAttentionInputs), rows);
  return {ops::reshape(
      ops::matmul(ops::softmax(scores), unpacked(View::at(node, kernels::kPackedValues), keys, shape.back())),
      shape)};
}

Values decomposePackedRecurrence(const Node& node) {
  Values inputs = node.inputs;
  const int64_t size = node.type().shape[2];
  const int64_t columns = (prim::isLstmRecurrence(node) ? 4 : 3) * size;
  inputs[1] = ops::transpose(unpacked(View::of(inputs[1]), size + prim::joinedInputsOf(node), columns));
  return {applyOne(prim::kRecurrence, inputs)};
}

Values decomposeTaps(const Node& node) {
  const Value taps = gatheredTaps(node, 0);
  const bool isSum = node.as<Fused>().reduction == kernels::Reduction::Sum;
  return {ops::reshape(isSum ? ops::sum(taps, {1}) : ops::max(taps, {1}), node.type().shape)};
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
const Primitive kDepthwise{.name = "depthwise", .infer = inferFused, .decompose = decomposeDepthwise};
const Primitive kByteProduct{.name = "integer product", .infer = inferFused, .decompose = decomposeProduct};
const Primitive kWinograd{.name = "winograd", .infer = inferFused, .decompose = decomposeWinograd};
const Primitive kAttention{.name = "attention", .infer = inferFused, .decompose = decomposeAttention};
const Primitive kAttentionPattern{.name = "attention"};
const Primitive kPackedRecurrence{
    .name = "recurrence",
    .infer = [](const Node& node) { return prim::kRecurrence.infer(node); },
    .decompose = decomposePackedRecurrence,
};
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
  spelling.add(layouts.size(), shape, activation, parameter, weightRange, reduction, givesSums, tile,
               padBefore, keys);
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

size_t firstAddendOf(const Node& node) {
  if (node.is(kByteProduct)) return kernels::kByteProductInputs;
  return node.is(kWinograd) ? 3 : node.is(kProduct) || node.is(kDepthwise) ? 2 : 0;
}

bool isBias(const View& addend, const View& weights) {
  for (size_t axis = 0; axis + 1 < addend.rank(); ++axis) {
    if (weights.repeats(axis) && addend.strides[axis] != 0) return false;
  }
  return true;
}

}  // namespace reflexarc::fusion
