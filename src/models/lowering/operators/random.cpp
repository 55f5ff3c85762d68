#include <bit>

#include "models/lowering/lowering.h"

namespace reflexarc::models {
namespace {

/// Each node draws numbers of its own from the session's seed. Its `seed` attribute only varies them.
Value keyOf(const Call& call) {
  const Attribute* seed = call.attribute("seed");
  const double stated = seed == nullptr ? 0 : seed->reals.empty() ? seed->integers[0] : seed->reals[0];
  const int64_t slot = call.node().outputs[call.wants(0) ? 0 : 1];
  const int64_t salt = (slot << 32) | std::bit_cast<uint32_t>(static_cast<float>(stated));
  return ops::mixKey(call.lowering().key(), asScalar(ops::integers({salt})));
}

Value draw(const Call& call, Value (*distribution)(const Value&, const Shape&, Dtype)) {
  const Dtype dtype = call.dtype("dtype", call.has(0) ? call[0].dtype() : Dtype::Float32);
  if (!isFloat(dtype)) fail(ErrorCode::Format, "it cannot draw {}", dtype);
  return distribution(keyOf(call), checkedShape(call.has(0) ? call[0].shape() : call.integers("shape")),
                      dtype);
}

Value normal(Call& call) { return draw(call, ops::normal) * call.real("scale", 1) + call.real("mean", 0); }

Value uniform(Call& call) {
  const double low = call.real("low", 0);
  return draw(call, ops::uniform) * (call.real("high", 1) - low) + low;
}

Value bernoulli(Call& call) {
  return ops::cast(ops::lt(ops::uniformLike(keyOf(call), call[0]), call[0]),
                   call.dtype("dtype", call[0].dtype()));
}

Value multinomial(Call& call) {
  const Value& logits = call.ranked(0, 2, 2);
  const Shape repeated = insertDim(logits.shape(), 1, call.integer("sample_size", 1));
  return ops::cast(ops::categorical(keyOf(call), ops::broadcastTo(ops::unsqueeze(logits, 1), repeated)),
                   call.dtype("dtype", Dtype::Int32));
}

/// Drops nothing unless its third input asks for training.
Value dropout(Call& call) {
  const Value& x = call[0];
  const std::optional<Tensor> known = call.has(2) ? tryConstant(call.scalar(2)) : std::nullopt;
  if (!call.has(2) || (known && known->integer(0) == 0)) {
    constexpr int64_t kBoolMaskOpset = 10;
    call.addOutput(ops::full(x.shape(), 1, call.opset() >= kBoolMaskOpset ? Dtype::Bool : x.dtype()));
    return x;
  }
  const Value stated = call.has(1) ? ops::cast(call.scalar(1), x.dtype()) : ops::scalar(0.5, x.dtype());
  const Value ratio = ops::where(call.scalar(2), stated, 0.0);
  const Value kept = ops::ge(ops::uniformLike(keyOf(call), x), ratio);
  call.addOutput(kept);
  return ops::where(kept, x / (1.0 - ratio), 0.0);
}

constexpr uint8_t kDraws = Operator::kRandom | Operator::kNoGradient;

constexpr Operator kOperators[] = {
    {"Bernoulli", bernoulli, 1, 1, "dtype:d seed:f", 1, kDraws},
    {"Dropout", dropout, 1, 1, "ratio:f", 2},
    {"Dropout", dropout, 1, 3, "seed:i", 2, Operator::kRandom, 12},
    {"Multinomial", multinomial, 1, 1, "dtype:d sample_size:p seed:f", 1, kDraws},
    {"RandomNormal", normal, 0, 0, "dtype:d mean:f scale:f seed:f shape:N!", 1, kDraws},
    {"RandomNormalLike", normal, 1, 1, "dtype:d mean:f scale:f seed:f", 1, kDraws},
    {"RandomUniform", uniform, 0, 0, "dtype:d high:f low:f seed:f shape:N!", 1, kDraws},
    {"RandomUniformLike", uniform, 1, 1, "dtype:d high:f low:f seed:f", 1, kDraws},
};

}  // namespace

Operators randomOperators() { return kOperators; }

}  // namespace reflexarc::models
