#include "graph/attention.h"

#include <cmath>

#include "graph/ops.h"
#include "graph/scope.h"
#include "graph/stages.h"

namespace reflexarc {
namespace {

/// Gives each query head its key or value head.
Value sharedAmong(int64_t heads, const Value& x) {
  const int64_t own = x.dim(-3);
  if (own == heads) return x;
  if (own == 0 || heads % own != 0) fail(ErrorCode::Shape, "{} heads cannot share {}", heads, own);
  return ops::flatten(
      ops::broadcastTo(ops::unsqueeze(x, -3), insertDim(x.shape(), x.rank() - 2, heads / own)), -4, -3);
}

Value attend(const Value& query, const Value& key, const Value& value, const AttentionOptions& options) {
  const int64_t heads = query.dim(-3);
  Value scores = ops::matmul(query, ops::transpose(sharedAmong(heads, key))) *
                 options.scale.value_or(1 / std::sqrt(static_cast<double>(query.dim(-1))));
  if (options.softcap != 0) scores = ops::tanh(scores / options.softcap) * options.softcap;
  Value bias = options.isCausal ? causalBias(query.dim(-2), key.dim(-2), {}, scores.dtype()) : Value();
  // Empty if every query sees a key.
  Value isBlind;
  if (options.bias) {
    bias = bias ? bias + options.bias : options.bias;
    if (bias.rank() == 0) bias = ops::unsqueeze(bias, 0);
    if (bias.dim(-1) > 0) isBlind = ops::eq(ops::max(ops::stopGradient(bias), {-1}, true), -INFINITY);
    const std::optional<Tensor> known = isBlind && isLowering() ? tryConstant(isBlind) : std::nullopt;
    if (known && known->integers() == Dims(known->size(), 0)) isBlind = {};
  }
  // A blind query attends to all keys, which keeps its gradients finite, and its result is dropped.
  if (bias) scores = scores + (isBlind ? ops::where(isBlind, 0.0, bias) : bias);
  const Value mixed = ops::matmul(ops::softmax(scores), sharedAmong(heads, value));
  return isBlind ? ops::where(isBlind, 0.0, mixed) : mixed;
}

}  // namespace

Value attention(const Value& query, const Value& key, const Value& value, const AttentionOptions& options) {
  Values inputs{query, key, value};
  AttentionOptions bare = options;
  if (bare.bias) inputs.push_back(std::exchange(bare.bias, {}));
  return composite("attention", inputs, [bare](const Values& in) {
    AttentionOptions full = bare;
    if (in.size() > 3) full.bias = in[3];
    return attend(in[0], in[1], in[2], full);
  });
}

Value hidingBias(const Value& isVisible, Dtype dtype) {
  return ops::where(isVisible, ops::scalar(0, dtype), -INFINITY);
}

Value causalBias(int64_t queries, int64_t keys, const Value& offset, Dtype dtype) {
  const Value own = ops::unsqueeze(ops::arange(queries), 1);
  return hidingBias(ops::le(ops::arange(keys), offset ? own + offset : own), dtype);
}

Value splitHeads(const Value& x, int64_t heads) {
  return composite("splitHeads", {x}, [heads](const Values& in) {
    const Shape& shape = in[0].shape();
    // A reshape takes one unknown size, and both the batch and the tokens may be unknown.
    if (!isKnown(shape)) return ops::stack(ops::chunk(in[0], heads, -1), -3);
    const Shape split = joinDims(subDims(shape, 0, shape.size() - 1), {heads, shape.back() / heads});
    return ops::transpose(ops::reshape(in[0], split), -3, -2);
  });
}

Value joinHeads(const Value& x) { return ops::flatten(ops::transpose(x, -3, -2), -2); }

}  // namespace reflexarc
