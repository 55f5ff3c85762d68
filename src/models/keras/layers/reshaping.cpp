#include "models/keras/layers/parts.h"

namespace reflexarc::keras {
namespace {

/// Of a layer whose class names their count.
Dims spatialAxes(const Call& call, const Value& x, int64_t count) {
  if (x.rank != count + 2) fail(ErrorCode::Format, "it cannot take an input of rank {}", x.rank);
  return call.isChannelsFirst() ? dimRange(2, x.rank) : dimRange(1, x.rank - 1);
}

/// For each spatial axis the amount before, then for each the amount after.
Dims marginsOf(const Call& call, const char* key) {
  const auto count = static_cast<size_t>(call.spatialRank());
  const Json given = call[key];
  Dims margins(2 * count);
  for (size_t axis = 0; axis < count; ++axis) {
    const Dims pair = (count > 1 && given.is(Json::Kind::List) ? given.at(axis) : given).asDims();
    if (pair.empty() || pair.front() < 0 || pair.back() < 0)
      fail(ErrorCode::Format, "its {} cannot be {}", key, pair);
    margins[axis] = pair.front();
    margins[count + axis] = pair.back();
  }
  return margins;
}

Value zeroPadding(Call& call) {
  ModelBuilder& b = call.b;
  const Value x = call.input();
  return x.with(b.op("Pad", {x.ref,
                             b.integers(marginsOf(call, "padding")),
                             {},
                             b.integers(spatialAxes(call, x, call.spatialRank()))}));
}

Value cropping(Call& call) {
  const Value x = call.input();
  const Dims axes = spatialAxes(call, x, call.spatialRank());
  const Dims margins = marginsOf(call, "cropping");
  Ref y = x.ref;
  for (size_t at = 0; at < axes.size(); ++at) {
    const int64_t after = margins[axes.size() + at];
    y = slice(call.b, y, axes[at], margins[at], after == 0 ? INT64_MAX : -after);
  }
  return x.with(y);
}

/// As `tf.image.resize` does it. TF.js puts samples at the corners of pixels and not at their centres.
Value resize(Call& call, const Value& x, const Dims& axes, Ref sizes, const char* usualMethod) {
  const std::string method = call["interpolation"].stringOr(usualMethod);
  const bool isCentred = call.dialect() != Dialect::Tfjs;
  models::AttributeList attributes = {{"axes", axes}};
  if (method == "nearest") {
    attributes.emplace_back("nearest_mode", "floor");
  } else if (method == "bilinear") {
    attributes.emplace_back("mode", "linear");
  } else if (method == "bicubic") {
    attributes.insert(attributes.end(), {{"mode", "cubic"}, {"cubic_coeff_a", -0.5}, {"exclude_outside", 1}});
  } else {
    call.refuse("with interpolation " + method);
  }
  attributes.emplace_back("coordinate_transformation_mode", !isCentred            ? "asymmetric"
                                                            : method == "nearest" ? "tf_half_pixel_for_nn"
                                                                                  : "half_pixel");
  return x.with(call.b.op("Resize", {x.ref, {}, {}, sizes}, attributes));
}

Value upSampling(Call& call) {
  ModelBuilder& b = call.b;
  Value x = call.input();
  const Dims axes = spatialAxes(call, x, call.spatialRank());
  const Dims factors = call.sizes("size", call.spatialRank(), 2);
  if (call["interpolation"].stringOr("nearest") != "nearest") {
    const Ref sizes = b.op("Mul", {sizesOf(b, x.ref, axes.front(), axes.back() + 1), b.integers(factors)});
    return resize(call, call.floatInput(), axes, sizes, "nearest");
  }
  for (size_t at = 0; at < axes.size(); ++at) x = x.with(repeatItems(b, x, axes[at], factors[at]));
  return x;
}

Value resizing(Call& call) {
  for (const char* key : {"crop_to_aspect_ratio", "pad_to_aspect_ratio", "antialias"}) {
    if (call.flag(key)) call.refuse(format("with {}", key));
  }
  const Value x = call.floatInput();
  return resize(call, x, spatialAxes(call, x, 2), call.b.integers({call.size("height"), call.size("width")}),
                "bilinear");
}

/// Keras would enlarge an image that is too small; here the `Split` fails.
Value centerCrop(Call& call) {
  ModelBuilder& b = call.b;
  Value x = call.floatInput();
  const Dims axes = spatialAxes(call, x, 2);
  for (const int64_t axis : axes) {
    const Ref kept = b.integers({call.size(axis == axes[0] ? "height" : "width")});
    const Ref spare = b.op("Sub", {sizesOf(b, x.ref, axis, axis + 1), kept});
    const Ref before = b.op("Div", {spare, b.integer(2)});
    const Ref parts = b.op("Concat", {before, kept, b.op("Sub", {spare, before})}, {{"axis", 0}});
    x = x.with(b.opWithOutputs(3, "Split", {x.ref, parts}, {{"axis", axis}})[1]);
  }
  return x;
}

Value flatten(Call& call) {
  const Value x = call.input();
  // So that weights serve both data formats, channels go last first.
  const Ref ordered = call.isChannelsFirst() && x.rank > 2 ? moveAxis(call.b, x, 1, -1) : x.ref;
  return x.with(call.b.op("Flatten", {ordered}), 2);
}

Value reshapeRows(Call& call) {
  const Value x = call.input();
  const Dims target = call["target_shape"].asDims();
  return x.with(reshape(call.b, x.ref, insertDim(target, 0, 0)), std::ssize(target) + 1);
}

Value permuteRows(Call& call) {
  const Value x = call.input();
  return x.with(
      permute(call.b, x.ref, insertDim(call.sizes("dims", std::max<int64_t>(x.rank - 1, 0), 0), 0, 0)));
}

Value repeatVector(Call& call) {
  ModelBuilder& b = call.b;
  const Value x = call.input();
  return x.with(b.op("Expand", {unsqueeze(b, x.ref, {1}), b.integers({1, call.size("n"), 1})}), 3);
}

constexpr LayerRule kLayers[] = {
    {"CenterCrop", centerCrop}, {"Cropping#D", cropping},       {"Flatten", flatten},
    {"Permute", permuteRows},   {"RepeatVector", repeatVector}, {"Reshape", reshapeRows},
    {"Resizing", resizing},     {"UpSampling#D", upSampling},   {"ZeroPadding#D", zeroPadding},
};

}  // namespace

LayerRules reshapingLayers() { return kLayers; }

}  // namespace reflexarc::keras
