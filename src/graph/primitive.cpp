#include "graph/primitive.h"

#include "graph/ops.h"
#include "graph/primitives.h"

namespace reflexarc {

Value Batched::withBatch(size_t index) const {
  const Value& input = inputs[index];
  return isBatched[index] ? input : ops::broadcastTo(input, insertDim(input.shape(), 0, size));
}

Value Batched::aligned(size_t index, size_t rank) const {
  const Value& input = inputs[index];
  if (!isBatched[index]) return input;
  const Shape padded = joinDims(Shape(rank + 1 - input.rank(), 1), subDims(input.shape(), 1));
  return ops::reshape(input, insertDim(padded, 0, size));
}

Values Batched::mapRows(const Values& values, const Vector<bool>& batched, const Builder& build) const {
  Values arguments = values;
  Values examples;
  Values batches;
  for (size_t i = 0; i < values.size(); ++i) {
    if (!batched[i]) continue;
    arguments[i] = applyOne(prim::kExample, {values[i]});
    examples.push_back(arguments[i]);
    batches.push_back(values[i]);
  }
  return batchOver(build(arguments), examples, batches, size);
}

}  // namespace reflexarc
