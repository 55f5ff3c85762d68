#include <algorithm>

#include "core/limits.h"
#include "graph/recurrence.h"
#include "graph/stages.h"
#include "transforms/fusion/passes.h"
#include "transforms/optimise.h"

namespace reflexarc {
namespace fusion {
namespace {

bool isEmpty(const Value& value) { return elementCount(value.shape()) == 0; }

/// Reduces the middle axis of three, and keeps the others as they lie in memory. The axes of a sum keep
/// their own order, so that its rounding does not depend on the layout.
View lowerReduction(const Node& node, const View& x) {
  const Dims& given = node.as<prim::Reduced>().axes;
  Dims inMemory;
  Dims outer;
  Dims inner;
  for (const int64_t axis : x.memoryOrder()) {
    const bool isReduced = containsDim(given, axis);
    (isReduced ? inMemory : inner).push_back(axis);
    if (isReduced && x.shape[axis] > 1) {
      outer = joinDims(outer, inner);
      inner.clear();
    }
  }
  const Dims& axes = node.is(prim::kSum) ? given : inMemory;
  const auto count = [&](const Dims& which) { return elementCount(pickDims(x.shape, which)); };
  const Dims order = joinDims(joinDims(outer, axes), inner);
  const Value input =
      x.permuted(order).compacted().reshaped({count(outer), count(axes), count(inner)}).value();
  return storedInOrder(applyOne(*node.primitive, {input}, {prim::Reduced{{1}}}), node.type().shape, order);
}

View lowerRecurrence(Values inputs) {
  inputs[1] = packWeights(View::of(inputs[1]).permuted({1, 0}), 0).view.value();
  return View::of(applyOne(kPackedRecurrence, inputs));
}

std::optional<View> lowerNode(const Node& node, const Values& inputs, const Sharing& sharing) {
  if (auto moved = lowerMovement(node, inputs, sharing)) return moved;
  if (auto mapped = lowerElementwise(node, inputs, sharing)) return mapped;
  if (auto quantised = lowerLevels(node, inputs, sharing)) return quantised;
  if (node.type().dtype != Dtype::Float32) return std::nullopt;
  if (node.is(kAttentionPattern)) return lowerAttention(node, inputs);
  if (node.is(prim::kRecurrence)) return lowerRecurrence(inputs);
  if (node.is(prim::kSum) || node.is(prim::kMax) || node.is(prim::kMin)) {
    return lowerReduction(node, View::of(inputs[0]));
  }
  if (node.is(prim::kMatmul) && isLowerableProduct(node)) return lowerMatmul(inputs[0], inputs[1]);
  if (2 * inputs[0].rank() > kMaxRank + 2) return std::nullopt;
  return lowerWindowed(node, inputs);
}

Value lower(const Node& node, const Values& inputs, const Sharing& sharing) {
  const std::optional<View> view = lowerNode(node, inputs, sharing);
  return view ? view->value() : Value();
}

}  // namespace

Values Sharing::rebuildWith(const Values& roots, Value (*rule)(const Node&, const Values&, const Sharing&)) {
  const UseCounts uses(roots);
  Sharing sharing;
  return rewrite(roots, [&](const Node& node, const Values& inputs) {
    if (node.types.size() != 1 || inputs.empty()) return rebuild(node, inputs);
    const LabelScope label(node.label);
    const Value old(node, 0);
    Value result;
    if (!isEmpty(old) && std::none_of(inputs.begin(), inputs.end(), isEmpty))
      result = rule(node, inputs, sharing);
    if (!result) result = rebuild(node, inputs)[0];
    if (uses.of(old) > 1) sharing.shared_.set(View::of(result).source, result);
    return Values{result};
  });
}

std::optional<double> scalarOf(const Value& value) {
  const Tensor* tensor = constantOf(value->is(prim::kBroadcast) ? value->inputs[0] : value);
  if (!tensor || tensor->size() != 1) return std::nullopt;
  return tensor->real(0);
}

}  // namespace fusion

Values fuse(Values roots) {
  for (const auto rule : {fusion::recognisePattern, fusion::lower})
    roots = fusion::Sharing::rebuildWith(roots, rule);
  return roots;
}

}  // namespace reflexarc
