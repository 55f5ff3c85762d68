// Quantised operands. Their products run on the bytes, so the weights are never held as floats.
#include "graph/ops.h"
#include "graph/quantized.h"
#include "kernels/product.h"
#include "transforms/fusion/passes.h"

namespace reflexarc::fusion {
namespace {

/// So many products of two levels add up exactly in float32.
constexpr int64_t kMostExactTerms = (1 << 24) / (UINT8_MAX * UINT8_MAX);

bool isSingle(const Value& value) { return elementCount(value.shape()) == 1; }

/// What a view of a dequantised tensor is made from.
struct Levels {
  View view;
  Value zero;
  Value scale;
};

/// Whether `parameter`, which broadcasts over the source of `view`, changes along that axis alone.
bool followsAxis(const Value& parameter, const View& view, size_t axis) {
  const Shape& stored = view.source.shape();
  if (elementCount(view.shape) != elementCount(stored) || elementCount(parameter.shape()) != view.shape[axis])
    return false;
  const Dims steps = broadcastStrides(parameter.shape(), stored);
  for (size_t at = 0; at < stored.size(); ++at) {
    if (stored[at] > 1 && steps[at] != 0)
      return stored[at] == view.shape[axis] && stridesOf(stored)[at] == view.strides[axis];
  }
  return false;
}

/// The scale and the zero point may change along `axis`, if there is such an axis.
std::optional<Levels> levelsOf(View view, size_t axis = SIZE_MAX) {
  const Node& node = view.source.node();
  if (node.is(kStrided)) {
    std::optional<Levels> copied = levelsOf(View::at(node, 0));
    if (!copied) return std::nullopt;
    view.source = copied->view.value();
    copied->view = view;
    return copied;
  }
  if (!node.is(prim::kDequantize) || node.inputs[0].dtype() == Dtype::Int32 ||
      node.inputs[0].shape() != node.type().shape)
    return std::nullopt;
  for (const size_t parameter : {1, 2}) {
    if (!isSingle(node.inputs[parameter]) &&
        (axis == SIZE_MAX || !followsAxis(node.inputs[parameter], view, axis)))
      return std::nullopt;
  }
  view.source = node.inputs[0];
  return Levels{view, node.inputs[1], node.inputs[2]};
}

View asCentredFloats(const Levels& levels, const Shape& zeroShape) {
  return View::of(ops::dequantize(levels.view.value(), ops::scalar(1), ops::reshape(levels.zero, zeroShape)));
}

/// Floats change their layout several times as fast as bytes, so an image does that before it is quantised.
View quantisedChannelsLast(View levels) {
  const Dims order = channelsLast(levels.rank());
  const Value quantised = View::of(levels.source).source;
  if (!quantised->is(prim::kQuantize) || quantised->inputs[1].rank() > 0 || quantised->inputs[2].rank() > 0 ||
      elementCount(quantised.shape()) != elementCount(levels.source.shape()) ||
      levels.permuted(order).isDense())
    return levels;
  Values inputs = quantised->inputs;
  levels.source = inputs[0];
  inputs[0] = levels.permuted(order).value();
  return storedInOrder(applyOne(prim::kQuantize, inputs), levels.shape, order);
}

std::optional<View> lowerProductOfLevels(const Node& node, const Values& inputs) {
  const bool isConvolution = node.is(prim::kConv);
  const bool givesSums = node.type().dtype == Dtype::Int32;
  const size_t columnAxis = isConvolution ? 0 : inputs[1].rank() - 1;
  const std::optional<Levels> left = levelsOf(View::of(inputs[0]));
  const std::optional<Levels> right = levelsOf(View::of(inputs[1]), columnAxis);
  // Packing bytes at each call would cost more than they save.
  if (!left || !right || (!givesSums && !inputs[1]->isStatic)) return std::nullopt;
  const int64_t groups = isConvolution ? node.as<prim::Sliding>().groups : 1;
  const Shape& weights = right->view.shape;
  if (groups > 1 && weights[1] == 1 && elementCount(weights, 1, weights.size()) <= kMostExactTerms) {
    if (!givesSums) return std::nullopt;
    View sums = lowerConvolution(node, asCentredFloats(*left, {}),
                                 asCentredFloats(*right, insertDim(Shape(weights.size() - 1, 1), 0, -1)), {});
    sums.source = ops::cast(sums.source, Dtype::Int32);
    return sums;
  }
  const Shape columns = isConvolution ? Shape{groups, weights[0] / groups} : Shape{weights.back()};
  const auto perColumn = [&](const Value& value) {
    return ops::reshape(value, isSingle(value) ? Shape() : columns);
  };
  const Quantisation quantisation{
      .leftZero = ops::reshape(left->zero, {}),
      .weightZeros = ops::broadcastTo(perColumn(ops::cast(right->zero, Dtype::Int32)), columns),
      .scales = givesSums ? Value() : perColumn(left->scale) * perColumn(right->scale)};
  return isConvolution ? lowerConvolution(node, quantisedChannelsLast(left->view), right->view, quantisation)
                       : multiplied(left->view, right->view, quantisation);
}

/// With one scale and one zero point, the elements keep their order in memory.
std::optional<View> lowerConversion(const Node& node, Values inputs) {
  if (!isSingle(inputs[1]) || !isSingle(inputs[2])) return std::nullopt;
  const View x = View::of(inputs[0]).broadcast(node.type().shape);
  const Dims order = x.memoryOrder();
  inputs = {x.permuted(order).value(), ops::reshape(inputs[1], {}), ops::reshape(inputs[2], {})};
  return storedInOrder(applyOne(*node.primitive, inputs), x.shape, order);
}

/// Takes the floats straight from a product whose sums are cast to them.
std::optional<View> lowerCastOfSums(View sums, const Sharing& sharing) {
  const Node& producer = sums.source.node();
  if (!producer.is(kByteProduct) || !sharing.canAbsorb(sums.source, sums.source)) return std::nullopt;
  sums.source = applyFused(kByteProduct, viewsOf(producer), producer.type().shape);
  return sums;
}

}  // namespace

View packLevels(const View& weights, size_t batchRank) {
  using kernels::kPanelWidth;
  const Shape batch = subDims(weights.shape, 0, batchRank);
  const int64_t columns = weights.shape.back();
  const int64_t depth = elementCount(weights.shape, batchRank, weights.rank() - 1);
  const int64_t matrices = elementCount(batch);
  View whole = weights.reshaped({matrices, depth, columns});
  if (depth % 2 != 0 || columns % kPanelWidth != 0)
    whole = padded(whole, {0, 0, 0}, {0, depth % 2, -columns & (kPanelWidth - 1)},
                   ops::scalar(0, whole.source.dtype()));
  const View panels =
      whole.reshaped({matrices, whole.shape[1] / 2, 2, whole.shape[2] / kPanelWidth, kPanelWidth});
  return panels.permuted({0, 3, 1, 4, 2})
      .compacted()
      .reshaped(joinDims(batch, {whole.shape[1] * whole.shape[2]}));
}

std::optional<View> lowerLevels(const Node& node, const Values& inputs, const Sharing& sharing) {
  if (node.is(prim::kQuantize) || node.is(prim::kDequantize)) return lowerConversion(node, inputs);
  if (node.is(prim::kCast) && inputs[0].dtype() == Dtype::Int32 && node.type().dtype == Dtype::Float32)
    return lowerCastOfSums(View::of(inputs[0]), sharing);
  return isLowerableProduct(node) ? lowerProductOfLevels(node, inputs) : std::nullopt;
}

}  // namespace reflexarc::fusion
