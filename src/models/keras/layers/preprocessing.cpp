#include "models/keras/layers/parts.h"

namespace reflexarc::keras {
namespace {

/// Adapted statistics are weights; given ones are only in the config.
Value normalization(Call& call) {
  ModelBuilder& b = call.b;
  const Value x = call.floatInput();
  const Dims axes = call["axis"].isNull() ? Dims() : x.axes(call["axis"]);
  const auto statistic = [&](const char* name) {
    if (call[name].isNull()) return alongAxes(b, call.statistic(name).ref, axes, x.rank);
    const Tensor given = tensorOf(call[name], x.dtype);
    return given.size() == 1 ? b.scalar(given.real(0), x.dtype)
                             : alongAxes(b, b.constant(given), axes, x.rank);
  };
  const Ref mean = statistic("mean");
  const Ref deviation = b.op("Max", {b.op("Sqrt", {statistic("variance")}), b.scalar(kFuzz, x.dtype)});
  if (call.flag("invert")) return x.with(b.op("Add", {b.op("Mul", {x.ref, deviation}), mean}));
  return x.with(b.op("Div", {b.op("Sub", {x.ref, mean}), deviation}));
}

Value rescaling(Call& call) {
  ModelBuilder& b = call.b;
  const Value x = call.floatInput();
  const Ref offset = call["offset"].isNull() ? Ref() : b.constant(tensorOf(call["offset"], x.dtype));
  return x.with(plusBias(b, b.op("Mul", {x.ref, b.constant(tensorOf(call["scale"], x.dtype))}), offset));
}

/// Turns indices below `count` into what the config's `output_mode` asks for.
Value encode(Call& call, const Value& indices, int64_t count, const char* usualMode) {
  ModelBuilder& b = call.b;
  const std::string mode = call["output_mode"].stringOr(usualMode);
  if (mode == "int")
    return call.cast(indices, call.dialect() == Dialect::Keras3 ? Dtype::Int32 : Dtype::Int64);
  if (call.argument(1, "count_weights").isGiven()) call.refuse("with count_weights");
  const Ref all = b.op("Range", {b.integer(0), b.integer(count), b.integer(1)});
  const Value hot{cast(b, b.op("Equal", {unsqueeze(b, indices.ref, {-1}), all}), Dtype::Float32),
                  Dtype::Float32, indices.rank + 1};
  if (mode == "multi_hot" || mode == "count") {
    return hot.with(reduce(b, mode == "count" ? "ReduceSum" : "ReduceMax", hot.ref, {-2}, false),
                    indices.rank);
  }
  if (mode != "one_hot") call.refuse("with output_mode " + mode);
  // A last axis of size 1 gives way to the new one. Keras 2 takes no other at rank 2.
  if (indices.rank < 2) return hot;
  if (call.dialect() != Dialect::Keras3) return hot.with(squeeze(b, hot.ref, {-2}), indices.rank);
  const Json built = call.layer()["build_config"]["input_shape"];
  const Json declared = call.layer()["inbound_nodes"].at(0)["args"].at(0)["config"]["shape"];
  const Json last = (declared.isNull() ? built : declared).at(static_cast<size_t>(indices.rank - 1));
  return last.integerOr(0) == 1 ? hot.with(squeeze(b, hot.ref, {-2}), indices.rank) : hot;
}

Value categoryEncoding(Call& call) {
  return encode(call, call.cast(call.input(), Dtype::Int64), call.size("num_tokens"), "multi_hot");
}

Value discretization(Call& call) {
  ModelBuilder& b = call.b;
  if (call["bin_boundaries"].isNull()) call.refuse("with adapted boundaries");
  const Value x = call.floatInput();
  const Tensor boundaries = tensorOf(call["bin_boundaries"], x.dtype);
  const Ref passed = b.op("GreaterOrEqual", {unsqueeze(b, x.ref, {-1}), b.constant(boundaries)});
  const Value bins{reduce(b, "ReduceSum", cast(b, passed, Dtype::Int64), {-1}, false), Dtype::Int64, x.rank};
  return encode(call, bins, static_cast<int64_t>(boundaries.size()) + 1, "int");
}

constexpr LayerRule kLayers[] = {
    {"CategoryEncoding", categoryEncoding},
    {"Discretization", discretization},
    {"Normalization", normalization, true},
    {"Rescaling", rescaling, true},
    // Augmentation acts only in training. RandomCrop is not here: it changes the size.
    {"AugMix CutMix MixUp RandAugment RandomBrightness RandomColorDegeneration RandomColorJitter "
     "RandomContrast "
     "RandomElasticTransform RandomErasing RandomFlip RandomGaussianBlur RandomGrayscale RandomHeight "
     "RandomHue "
     "RandomInvert RandomPerspective RandomPosterization RandomRotation RandomSaturation RandomSharpness "
     "RandomShear "
     "RandomTranslation RandomWidth RandomZoom",
     [](Call& call) { return call.floatInput(); }},
};

}  // namespace

LayerRules preprocessingLayers() { return kLayers; }

}  // namespace reflexarc::keras
