// The public losses, as in `torch.nn.functional`.
#include <array>

#include "api/named/op_call.h"
#include "api/options.h"

namespace reflexarc {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)
using Call = const OpCall&;

Value reduced(Call call, const Value& losses, const char* choices = "mean sum none") {
  enum Reduction : uint8_t { kMean, kSum, kNone, kBatchMean };
  const size_t reduction = choiceOption(call.options, "reduction", choices);
  if (reduction == kNone) return losses;
  if (reduction == kMean) return mean(losses, allAxes(losses));
  const Dims axes = allAxes(losses);
  return reduction == kSum || axes.empty() ? sum(losses, axes) : mean(sum(losses, subDims(axes, 1)), {0});
}

Value errorOf(Call call) {
  call.warnIfBroadcast();
  const Values both = call.together();
  return both[0] - both[1];
}

/// Half the square up to `delta`, and a line from there on.
Value huber(Call call, const char* name, bool hasUnitSlope) {
  const double delta = call[name].numberOr(1);
  if (!(delta > 0 || (hasUnitSlope && delta == 0)))
    fail(ErrorCode::Structure, "{} must be positive, got {}", name, delta);
  const Value error = errorOf(call);
  const Value size = abs(error);
  if (delta == 0) return reduced(call, size);
  const Value losses = where(lt(size, delta), square(error) * 0.5, (size - 0.5 * delta) * delta);
  return reduced(call, hasUnitSlope ? losses / delta : losses);
}

/// Of 0 it gives -100, and no gradient, so that a certain prediction has a finite loss.
Value boundedLog(const Value& x, const Value& isZero, Value (*logarithm)(const Value&)) {
  constexpr double kLowest = -100;
  return where(isZero, kLowest, maximum(logarithm(where(isZero, 0.5, x)), kLowest));
}

Value binaryCrossEntropy(Call call) {
  call.warnIfBroadcast();
  const Values both = call.together();
  const Value& p = both[0];
  const Value target = cast(both[1], promote(p.dtype(), Dtype::Float32));
  return reduced(call,
                 (target - 1) * boundedLog(-p, eq(p, 1.0), log1p) - target * boundedLog(p, eq(p, 0.0), log));
}

Value binaryCrossEntropyWithLogits(Call call) {
  call.warnIfBroadcast();
  const Values both = call.together();
  const Value target = cast(both[1], promote(both[0].dtype(), Dtype::Float32));
  return reduced(call, (1 - target) * softplus(both[0]) + target * softplus(-both[0]));
}

/// Classes run along the last axis.
Value crossEntropy(Call call) {
  const Value logs = logSoftmax(call.x());
  const Value target =
      call.operands[1].rank() == logs.rank() ? call.beside(1, logs.dtype()) : call.indices(1);
  if (target.rank() == logs.rank())
    return reduced(call, -sum(where(eq(target, 0.0), 0.0, logs) * target, {-1}));
  if (!compatible(target.shape(), subDims(logs.shape(), 0, logs.rank() - 1))) {
    fail(ErrorCode::Shape, "targets of shape {} do not fit logits of {}", target.shape(), logs.shape());
  }
  // Looking each class up refuses a negative one, which `takeAlong` would count from the end.
  const Value classes = take(arange(logs.dim(-1)), target, 0, Negatives::Refuse);
  return reduced(call, -squeeze(takeAlong(logs, unsqueeze(classes, -1), -1), {-1}));
}

/// The first operand is log-probabilities.
Value divergence(Call call) {
  const Values both = call.together();
  const bool isLog = call["logTarget"].boolOr(false);
  const Value target = isLog ? exp(both[1]) : both[1];
  const Value isImpossible = eq(target, 0.0);
  const Value logs = isLog ? both[1] : log(where(isImpossible, 1.0, target));
  return reduced(call, target * where(isImpossible, 0.0, logs - both[0]), "mean sum none batchmean");
}

constexpr const char* kPair = "x x reduction";

constexpr std::array kOps = std::to_array<NamedOp>({
    {"mseLoss", kPair, [](Call c) { return reduced(c, square(errorOf(c))); }},
    {"l1Loss", kPair, [](Call c) { return reduced(c, abs(errorOf(c))); }},
    {"huberLoss", "x x reduction delta", [](Call c) { return huber(c, "delta", false); }},
    {"smoothL1Loss", "x x reduction beta", [](Call c) { return huber(c, "beta", true); }},
    {"binaryCrossEntropy", kPair, binaryCrossEntropy},
    {"binaryCrossEntropyWithLogits", kPair, binaryCrossEntropyWithLogits},
    {"crossEntropy", kPair, crossEntropy},
    {"klDiv", "x x reduction logTarget", divergence},
});

}  // namespace

std::span<const NamedOp> lossOps() { return kOps; }

}  // namespace reflexarc
