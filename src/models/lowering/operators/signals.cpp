#include "graph/fourier.h"
#include "models/lowering/lowering.h"

namespace reflexarc::models {
namespace {

Value transformAlong(Call& call, int64_t axis) {
  const Value& input = call.ranked(0, 2);
  if (normalizeAxis(axis, input.rank()) + 1 == static_cast<int64_t>(input.rank()))
    fail(ErrorCode::Format, "the last axis holds real and imaginary parts, and cannot be transformed");
  const Value signal = ops::moveAxis(input, axis, -2);
  const bool isInverse = call.flag("inverse");
  const bool isOneSided = call.flag("onesided");
  const int64_t whole = isInverse && isOneSided ? 2 * (signal.dim(-2) - 1) : signal.dim(-2);
  const int64_t length = call.has(1) ? call.demandInteger(1) : whole;
  const Value result = ops::fourier(signal, {length, isInverse, isOneSided});
  return ops::moveAxis(isInverse ? result / static_cast<double>(length) : result, -2, axis);
}

Value stft(Call& call) {
  // PyTorch's exporter leaves out the axis of parts.
  const Value signal = call.ranked(0, 2, 3).rank() == 2 ? ops::unsqueeze(call[0], 2) : call[0];
  const int64_t length = call.has(3)   ? call.demandInteger(3)
                         : call.has(2) ? call.ranked(2, 1, 1).dim(0)
                                       : signal.dim(1);
  Value frames = ops::frames(signal, length, call.demandInteger(1));
  if (call.has(2)) frames = frames * reshapeExactly(call[2], {length, 1});
  return ops::fourier(frames, {.length = length, .isOneSided = call.flag("onesided", true)});
}

constexpr Operator kOperators[] = {
    {"DFT", [](Call& call) { return transformAlong(call, call.integer("axis", 1)); }, 1, 2,
     "axis:i inverse:i onesided:i"},
    {"DFT", [](Call& call) { return transformAlong(call, call.has(2) ? call.demandInteger(2) : -2); }, 1, 3,
     "inverse:i onesided:i", 1, 0, 20},
    {"STFT", stft, 2, 4, "onesided:i"},
};

}  // namespace

Operators signalOperators() { return kOperators; }

}  // namespace reflexarc::models
