#include "models/keras/layers/parts.h"

namespace reflexarc::keras {
namespace {

Dims axesOf(const Call& call, const Value& x) {
  Dims axes = x.axes(call["axis"].isNull() ? Json(-1) : call["axis"]);
  if (axes.empty()) fail(ErrorCode::Format, "it has no axis");
  return axes;
}

Ref plusEpsilon(const Call& call, Ref x) {
  return call.b.op("Add", {x, call.b.scalar(call["epsilon"].numberOr(1e-3), call.dtype())});
}

Ref timesScale(ModelBuilder& b, Ref x, Ref scale) { return scale ? b.op("Mul", {x, scale}) : x; }

Ref deviation(ModelBuilder& b, Ref x, const Dims& axes) {
  return b.op("Sub", {x, reduce(b, "ReduceMean", x, axes, true)});
}

/// The root of the mean square, and of epsilon.
Ref spread(const Call& call, Ref x, const Dims& axes) {
  ModelBuilder& b = call.b;
  return b.op("Sqrt", {plusEpsilon(call, reduce(b, "ReduceMean", b.op("Mul", {x, x}), axes, true))});
}

Value batchNormalization(Call& call) {
  ModelBuilder& b = call.b;
  const Value x = call.floatInput(1);
  const Dims axes = axesOf(call, x);
  const Ref gamma = call.weightIf("scale", "gamma");
  const Ref beta = call.weightIf("center", "beta");
  const Ref mean = call.statistic("moving_mean").ref;
  const Call::Weight variance = call.statistic("moving_variance");
  const Ref scale =
      b.op("Div", {gamma ? gamma : b.scalar(1, x.dtype), b.op("Sqrt", {plusEpsilon(call, variance.ref)})});
  const Ref shift = plusBias(b, b.op("Neg", {b.op("Mul", {mean, scale})}), beta);
  if (axes.size() == 1 && x.rank > 2) {
    // With channels first, as a convolution before it has them, the planner folds it into that one's weights.
    const Ref scaled = b.op("Mul", {moveAxis(b, x, axes[0], 1), alongAxes(b, scale, {1}, x.rank)});
    return x.with(moveAxis(b, x.with(b.op("Add", {scaled, alongAxes(b, shift, {1}, x.rank)})), 1, axes[0]));
  }
  // Over several axes, Keras 2 stores them ready to broadcast.
  const auto aligned = [&](Ref part) {
    return std::ssize(variance.shape) == x.rank ? part : alongAxes(b, part, axes, x.rank);
  };
  return x.with(b.op("Add", {b.op("Mul", {x.ref, aligned(scale)}), aligned(shift)}));
}

Value layerNormalization(Call& call) {
  ModelBuilder& b = call.b;
  const Value x = call.floatInput(1);
  const Dims axes = axesOf(call, x);
  if (call.flag("rms_scaling")) {
    // In spite of its name, this divides by the standard deviation.
    const Ref unit = b.op("Div", {x.ref, spread(call, deviation(b, x.ref, axes), axes)});
    return x.with(b.op("Mul", {unit, alongAxes(b, call.weight("gamma").ref, axes, x.rank)}));
  }
  const Ref gamma = alongAxes(b, call.weightIf("scale", "gamma"), axes, x.rank);
  const Ref beta = alongAxes(b, call.weightIf("center", "beta"), axes, x.rank);
  if (gamma && axes == dimRange(axes[0], x.rank)) {
    return x.with(b.op("LayerNormalization", {x.ref, gamma, beta},
                       {{"axis", axes[0]}, {"epsilon", call["epsilon"].numberOr(1e-3)}}));
  }
  const Ref centred = deviation(b, x.ref, axes);
  return x.with(plusBias(b, timesScale(b, b.op("Div", {centred, spread(call, centred, axes)}), gamma), beta));
}

Value rmsNormalization(Call& call) {
  ModelBuilder& b = call.b;
  const Value x = call.floatInput(1);
  const Dims axes = axesOf(call, x);
  return x.with(b.op("Mul", {b.op("Div", {x.ref, spread(call, x.ref, axes)}),
                             alongAxes(b, call.weight("scale").ref, axes, x.rank)}));
}

Value groupNormalization(Call& call) {
  ModelBuilder& b = call.b;
  const Value x = call.floatInput(2);
  const int64_t axis = axesOf(call, x)[0];
  // -1 gives each channel a group.
  const int64_t groups = call.sizes("groups", 1, 32, -1)[0];
  const Ref parts = b.integers(groups < 0 ? Dims{-1, 1} : Dims{groups, -1});
  const Ref grouped = reshapeTo(b, x.ref, {sizesOf(b, x.ref, 0, axis), parts, sizesOf(b, x.ref, axis + 1)});
  const Dims within = subDims(eraseDim(dimRange(0, x.rank + 1), axis), 1);
  const Ref centred = deviation(b, grouped, within);
  const Ref unit =
      reshapeTo(b, b.op("Div", {centred, spread(call, centred, within)}), {sizesOf(b, x.ref, 0)});
  const Ref scaled = timesScale(b, unit, alongAxes(b, call.weightIf("scale", "gamma", 1), {axis}, x.rank));
  return x.with(plusBias(b, scaled, alongAxes(b, call.weightIf("center", "beta", 1), {axis}, x.rank)));
}

Value unitNormalization(Call& call) {
  const Value x = call.floatInput(1);
  return x.with(
      unitLength(call.b, x, axesOf(call, x), call.dialect() == Dialect::Keras3 ? kFuzz * kFuzz : 1e-12));
}

constexpr LayerRule kLayers[] = {
    {"BatchNormalization BatchNormalizationV1 BatchNormalizationV2 SyncBatchNormalization",
     batchNormalization, true},
    {"GroupNormalization", groupNormalization, true},
    {"LayerNormalization", layerNormalization, true},
    {"RMSNormalization", rmsNormalization},
    {"UnitNormalization", unitNormalization, true},
};

}  // namespace

LayerRules normalizationLayers() { return kLayers; }

}  // namespace reflexarc::keras
