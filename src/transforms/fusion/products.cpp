#include "core/limits.h"
#include "graph/any_rows.h"
#include "graph/ops.h"
#include "graph/scope.h"
#include "kernels/product.h"
#include "transforms/fusion/passes.h"

namespace reflexarc::fusion {
namespace {

using kernels::kPanelWidth;

/// With its last axis moved to `place`.
View lastAxisAt(const View& view, size_t place) {
  const auto last = static_cast<int64_t>(view.rank()) - 1;
  return view.permuted(insertDim(dimRange(0, last), place, last));
}

View transposed(const View& view) { return lastAxisAt(view, view.rank() - 2); }

bool hasAdjacentColumns(const View& view) { return view.shape.back() == 1 || view.strides.back() == 1; }

/// Whether it is the constant that stands in until a product of levels is given its scales.
bool isUnscaled(const View& scales) { return scalarOf(scales.source) == 1.0; }

}  // namespace

bool isLowerableProduct(const Node& node) {
  // Decompositions need one more axis than a product has, and patches have two for each of an image's.
  const size_t rank = node.type().shape.size();
  return node.is(prim::kMatmul) ? rank < kMaxRank : node.is(prim::kConv) && 2 * rank <= kMaxRank + 2;
}

View withAdjacentColumns(const View& view) {
  return hasAdjacentColumns(view) ? view
                                  : view.withoutRepeats(view.rank() - 1).compacted().broadcast(view.shape);
}

View multiplied(View left, const View& right, const Quantisation& quantisation) {
  const Shape batch =
      broadcastShapes(subDims(left.shape, 0, left.rank() - 2), subDims(right.shape, 0, right.rank() - 2));
  left = withAdjacentColumns(left);
  const size_t rowAxis = batch.size();
  const Shape axes = joinDims(batch, {left.shape[left.rank() - 2]});
  left = left.broadcast(joinDims(axes, {left.shape.back()}));
  auto [packed, range] = packWeights(right.withoutRepeats(right.rank() - 2), right.rank() - 2);
  packed = packed.withAxis(packed.rank() - 1, 1, 0).broadcast(joinDims(axes, {packed.shape.back()}));

  // Rows that share their weights end up side by side, as one matrix.
  Dims order;
  Dims sharingWeights;
  for (size_t axis = 0; axis <= rowAxis; ++axis) {
    (packed.strides[axis] == 0 ? sharingWeights : order).push_back(static_cast<int64_t>(axis));
  }
  order = joinDims(joinDims(order, sharingWeights), {static_cast<int64_t>(rowAxis) + 1});
  const Shape shape = joinDims(axes, {right.shape.back()});
  return storedInOrder(
      product(left.permuted(order), {packed.permuted(order), range}, pickDims(shape, order), quantisation),
      shape, order);
}

Packed packWeights(const View& weights, size_t batchRank) {
  const size_t last = weights.rank() - 1;
  const Shape batch = subDims(weights.shape, 0, batchRank);
  const int64_t columns = weights.shape[last];
  const int64_t depth = elementCount(weights.shape, batchRank, last);
  if (followsRows(columns) && scope().anyRows != nullptr) throw RowsMatter();
  if (weights.source.dtype() != Dtype::Float32) return {packLevels(weights, batchRank)};
  if (columns <= kernels::kNarrowColumns) {
    return {lastAxisAt(weights, batchRank).compacted().reshaped(joinDims(batch, {columns * depth}))};
  }
  const int64_t wholePanels = columns / kPanelWidth;
  const int64_t spare = columns % kPanelWidth;
  const int64_t panels = wholePanels + (spare > 0 ? 1 : 0);
  const View from =
      weights.sliced(last, 0, kPanelWidth).withAxis(batchRank, panels, kPanelWidth * weights.strides[last]);
  const View to = View::dense({}, from.shape);
  Views parts;
  Views places;
  if (wholePanels > 0) {
    parts.push_back(from.sliced(batchRank, 0, wholePanels));
    places.push_back(to.sliced(batchRank, 0, wholePanels));
  }
  if (spare > 0) {
    const View lastPanel = to.sliced(batchRank, wholePanels, 1);
    parts.push_back(View::of(ops::scalar(0)).broadcast(lastPanel.shape));
    places.push_back(lastPanel);
    parts.push_back(from.sliced(batchRank, wholePanels, 1).sliced(last + 1, 0, spare));
    places.push_back(lastPanel.sliced(last + 1, 0, spare));
  }
  int64_t size = elementCount(from.shape);
  const int64_t range =
      weights.source->isStatic && columns >= kernels::kFewestSparseColumns && !followsRows(size) ? size : -1;
  if (range >= 0) {
    const Value all = View::of(weights.source).reshaped({1, elementCount(weights.source.shape()), 1}).value();
    for (const Primitive* extreme : {&prim::kMin, &prim::kMax}) {
      parts.push_back(View::dense(applyOne(*extreme, {all}, {prim::Reduced{{1}}}), {1}));
      places.push_back({{}, {1}, {1}, size++});
    }
  }
  const Value packed = assemble(std::move(parts), places, {size});
  return {View::dense(packed, joinDims(batch, {panels * depth * kPanelWidth})), range};
}

Value product(const View& left, const Packed& packed, const Shape& shape, const Quantisation& quantisation) {
  Shape weights = shape;
  weights.back() = packed.view.shape.back();
  Views views{left, packed.view.broadcast(weights)};
  const auto& [leftZero, weightZeros, scales] = quantisation;
  if (!leftZero) return applyFused(kProduct, views, shape, {.weightRange = packed.range});
  for (const Value& operand : {leftZero, weightZeros, scales ? scales : ops::scalar(1)})
    views.push_back(View::dense(operand, operand.shape()).broadcast(shape));
  return applyFused(kByteProduct, views, shape, {.givesSums = !scales});
}

View lowerMatmul(const Value& left, const Value& right) {
  const View a = View::of(left);
  const View b = View::of(right);
  // Weights on the left are packed once too: ab is the transpose of b'a'.
  if (left->isStatic && !right->isStatic) return transposed(multiplied(transposed(b), transposed(a), {}));
  return multiplied(a, b, {});
}

Value withEpilogue(const Node& product, Operation operation, const View& operand) {
  Fused settings = product.as<Fused>();
  if (settings.activation != Operation::Copy) return {};
  Views views = viewsOf(product);
  const size_t addends = views.size() - firstAddendOf(product);
  if (operation == Operation::Add) {
    const bool hasRoom = addends == 0 || (addends == 1 && isBias(views.back(), views[1]));
    if (!hasRoom || !hasAdjacentColumns(operand)) return {};
    views.push_back(operand);
  } else if (operation == Operation::Mul && product.is(kByteProduct) && addends == 0 &&
             isUnscaled(views.back()) && isBias(operand, views[1]) &&
             (hasAdjacentColumns(operand) || operand.strides.back() == 0)) {
    views.back() = operand;
  } else {
    const std::optional<double> parameter = takesTwo(operation) ? scalarOf(operand.source) : 0;
    if (!parameter) return {};
    settings.activation = operation;
    settings.parameter = *parameter;
  }
  return applyFused(*product.primitive, views, product.type().shape, settings);
}

}  // namespace reflexarc::fusion
