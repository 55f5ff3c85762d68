#include "models/lowering/lowering.h"

// `stash_type` asks for statistics in at least float32. They are taken in the input's dtype, never a narrower
// one.
namespace reflexarc::models {
namespace {

double epsilonOf(const Call& call) { return call.real("epsilon", 1e-5F); }

/// Before opset 13 these operators work on all the axes from `axis` on, as one.
Value overAxis(Call& call, Value (*function)(const Value&, int64_t)) {
  constexpr int64_t kSingleAxisOpset = 13;
  if (call.opset() >= kSingleAxisOpset) return function(call[0], call.axis(-1));
  const int64_t axis = call.axis(call[0].rank() > 1 ? 1 : 0);
  return ops::reshape(function(ops::flatten(call[0], axis), -1), call[0].shape());
}

Value hardmax(const Value& x, int64_t axis) {
  return ops::moveAxis(ops::oneHot(ops::argMax(x, axis), x.dim(axis), x.dtype()), -1, axis);
}

/// With `spatial` = 0 the parameters have all the axes behind the batch.
Value batchNormalization(Call& call) {
  const Value& x = call.ranked(0, 1);
  const bool isSpatial = call.flag("spatial", true) && x.rank() > 1;
  const auto aligned = [&](const Value& parameter) {
    return ops::cast(isSpatial ? alongAxis(parameter, 1, x.rank()) : parameter, x.dtype());
  };
  Value mean = call[3];
  Value variance = call[4];
  constexpr int64_t kTrainingModeOpset = 14;
  if (call.opset() >= kTrainingModeOpset ? call.flag("training_mode") : call.wants(1) || call.wants(2)) {
    const Dims axes = isSpatial ? eraseDim(ops::allAxes(x), 1) : Dims{0};
    const double momentum = call.real("momentum", 0.9F);
    mean = ops::mean(x, axes);
    variance = ops::variance(x, axes);
    call.addOutput(call[3] * momentum + mean * (1 - momentum));
    call.addOutput(call[4] * momentum + variance * (1 - momentum));
    call.addOutput(mean);
    call.addOutput(variance);
  }
  const Value scale = call[1] / ops::sqrt(variance + epsilonOf(call));
  return x * aligned(scale) + aligned(call[2] - mean * scale);
}

Value normalizeGroups(Call& call, int64_t groups) {
  const Value& x = call.ranked(0, 2);
  if (groups == 0 || x.dim(1) % groups != 0)
    fail(ErrorCode::Shape, "{} groups do not divide {}", groups, x.shape());
  const Shape grouped = {x.dim(0), groups, elementCount(x.shape(), 1, x.rank()) / groups};
  Value y = ops::layerNorm(ops::reshape(x, grouped), 1, {}, {}, epsilonOf(call));
  // GroupNormalization had a scale for each group until opset 21 gave it one for each channel.
  if (elementCount(call[1].shape()) == x.dim(1)) y = ops::reshape(y, x.shape());
  return ops::reshape(y * alongAxis(call[1], 1, y.rank()) + alongAxis(call[2], 1, y.rank()), x.shape());
}

Dims axesFrom(const Call& call) { return subDims(ops::allAxes(call[0]), call.axis(-1)); }

Value layerNormalization(Call& call) {
  const Value& x = call[0];
  const Dims axes = axesFrom(call);
  if (call.wants(1) || call.wants(2)) {
    const Dtype stash = call.dtype("stash_type", Dtype::Float32);
    call.addOutput(ops::cast(ops::mean(x, axes, true), stash));
    call.addOutput(ops::cast(1.0 / ops::sqrt(ops::variance(x, axes, true) + epsilonOf(call)), stash));
  }
  return ops::layerNorm(x, axes.size(), call[1], call[2], epsilonOf(call));
}

Value rmsNormalization(Call& call) {
  const Value& x = call[0];
  const Value unit = x / ops::sqrt(ops::mean(ops::square(x), axesFrom(call), true) + epsilonOf(call));
  return ops::cast(unit, call[1].dtype()) * call[1];
}

Value lpNormalization(Call& call) {
  const Value& x = call[0];
  const int64_t p = call.integer("p", 2);
  if (p > 2) fail(ErrorCode::Format, "attribute p must be 1 or 2");
  const Value sum = ops::sum(p == 1 ? ops::abs(x) : ops::square(x), {call.axis(-1)}, true);
  const Value nonzero = ops::where(ops::eq(sum, 0.0), 1.0, sum);
  return x / (p == 1 ? nonzero : ops::sqrt(nonzero));
}

Value meanVarianceNormalization(Call& call) {
  const Value& x = call[0];
  const Dims axes = call.attribute("axes") != nullptr ? call.axes(1, x.rank()) : Dims{0, 2, 3};
  return (x - ops::mean(x, axes, true)) / (ops::sqrt(ops::variance(x, axes, true)) + 1e-9);
}

Value localResponseNormalization(Call& call) {
  const Value& x = call.ranked(0, 3);
  const int64_t size = call.integer("size");
  const Window channels{.size = {size, 1}, .padBefore = {(size - 1) / 2, 0}, .padAfter = {size / 2, 0}};
  const Value sums = ops::sumPool(ops::unsqueeze(ops::flatten(ops::square(x), 2), 1), channels);
  const double alpha = call.real("alpha", 1e-4F) / static_cast<double>(size);
  return x / ops::pow(ops::reshape(sums, x.shape()) * alpha + call.real("bias", 1), call.real("beta", 0.75));
}

constexpr Operator kOperators[] = {
    {"BatchNormalization", batchNormalization, 5, 5, "epsilon:f momentum:f spatial:i", 5},
    {"BatchNormalization", batchNormalization, 5, 5, "epsilon:f momentum:f training_mode:i", 3, 0, 14},
    {"GroupNormalization", [](Call& call) { return normalizeGroups(call, call.integer("num_groups")); }, 3, 3,
     "epsilon:f num_groups:p! stash_type:d"},
    {"Hardmax", [](Call& call) { return overAxis(call, hardmax); }, 1, 1, "axis:i"},
    {"InstanceNormalization", [](Call& call) { return normalizeGroups(call, call[0].dim(1)); }, 3, 3,
     "epsilon:f"},
    {"LRN", localResponseNormalization, 1, 1, "alpha:f beta:f bias:f size:p!"},
    {"LayerNormalization", layerNormalization, 2, 3, "axis:i epsilon:f stash_type:d", 3},
    {"LogSoftmax", [](Call& call) { return overAxis(call, ops::logSoftmax); }, 1, 1, "axis:i"},
    {"LpNormalization", lpNormalization, 1, 1, "axis:i p:p"},
    {"MeanVarianceNormalization", meanVarianceNormalization, 1, 1, "axes:I"},
    {"RMSNormalization", rmsNormalization, 2, 2, "axis:i epsilon:f stash_type:d"},
    {"Softmax", [](Call& call) { return overAxis(call, ops::softmax); }, 1, 1, "axis:i"},
};

}  // namespace

Operators normalizationOperators() { return kOperators; }

}  // namespace reflexarc::models
