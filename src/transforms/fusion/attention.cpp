// Attention as one step, which never holds more than a few rows of scores.
#include "graph/any_rows.h"
#include "graph/ops.h"
#include "transforms/fusion/passes.h"

namespace reflexarc::fusion {
namespace {

Shape batchOf(const Value& matrices) { return subDims(matrices.shape(), 0, matrices.rank() - 2); }

/// Over the axes of the queries. Each matrix is packed, so that keys and values change along the same axes.
View packedFor(const Value& matrices, const View& queries) {
  const View packed = packWeights(View::of(matrices), matrices.rank() - 2).view;
  return packed.withAxis(packed.rank() - 1, queries.shape[queries.rank() - 2], 0);
}

}  // namespace

Value matchAttention(const Node& mixing, const Values& inputs, const Sharing& sharing) {
  const Value& values = inputs[1];
  const auto isOwn = [&](const Value& value, const Primitive& primitive) {
    return value->is(primitive) && sharing.canAbsorb(value, values) && value.shape() == inputs[0].shape();
  };
  if (!isOwn(inputs[0], prim::kSoftmax) || !isLowerableProduct(mixing) || mixing.isStatic) return {};
  Value scores = inputs[0]->inputs[0];
  Value mask;
  if (isOwn(scores, prim::kAdd)) {
    mask = scores->inputs[1];
    scores = Value(scores->inputs[0]);
  }
  Value scale = ops::scalar(1);
  const bool divides = isOwn(scores, prim::kDiv);
  if ((divides || isOwn(scores, prim::kMul)) && elementCount(scores->inputs[1].shape()) == 1) {
    scale = ops::reshape(divides ? scale / scores->inputs[1] : scores->inputs[1], {});
    scores = Value(scores->inputs[0]);
  }
  if (!isOwn(scores, prim::kMatmul) || followsRows(scores.dim(-1))) return {};
  Values operands = joinValues(scores->inputs, {values, scale});
  for (size_t i = 0; i < 3; ++i) {
    if (batchOf(operands[i]) != batchOf(scores) || elementCount(operands[i].shape()) == 0) return {};
  }
  if (mask) operands.push_back(mask);
  return applyTyped(kAttentionPattern, operands, {}, mixing.types)[0];
}

View lowerAttention(const Node& node, const Values& inputs) {
  const Shape& shape = node.type().shape;
  const auto last = static_cast<int64_t>(shape.size()) - 1;
  const View queries = withAdjacentColumns(View::of(inputs[0]));
  Views views{queries, packedFor(inputs[1], queries), packedFor(inputs[2], queries),
              View::dense(inputs[3], {}).broadcast(shape)};
  const Shape scores = joinDims(subDims(shape, 0, last), {inputs[1].dim(-1)});
  if (inputs.size() > views.size())
    views.push_back(withAdjacentColumns(View::of(inputs.back()).broadcast(scores)));
  // In the order of the queries, the heads come out joined.
  Dims order;
  for (const int64_t axis : queries.memoryOrder()) {
    if (axis != last) order.push_back(axis);
  }
  order.push_back(last);
  for (View& view : views) view = view.permuted(order);
  return storedInOrder(applyFused(kAttention, views, pickDims(shape, order), {.keys = scores.back()}), shape,
                       order);
}

}  // namespace reflexarc::fusion
