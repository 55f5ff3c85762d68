#include <algorithm>
#include <cmath>

#include "models/lowering/lowering.h"

// Resizing is separable: along each axis, an output is a weighted sum of a few inputs.
namespace reflexarc::models {
namespace {

enum Mode : uint8_t { kNearest, kLinear, kCubic };
enum Rounding : uint8_t { kPreferFloor, kPreferCeil, kFloor, kCeil };
enum Policy : uint8_t { kStretch, kNotLarger, kNotSmaller };
enum Coordinates : uint8_t {
  kHalfPixel,
  kHalfPixelSymmetric,
  kPytorchHalfPixel,
  kAlignCorners,
  kAsymmetric,
  kTfHalfPixel,
  kCrop,
};

constexpr int64_t kModesOpset = 11;
constexpr double kMaxWeights = 1 << 24;

struct Axis {
  int64_t axis;
  double from;
  double to;
  double scale;
  /// The region of `tf_crop_and_resize`.
  double begin = 0;
  double end = 1;
};

int64_t coordinatesOf(const Call& call) {
  return call.integer("coordinate_transformation_mode",
                      call.opset() < kModesOpset ? kAsymmetric : kHalfPixel);
}

double sourceOf(int64_t coordinates, const Axis& axis, double at) {
  const double centre = (at + 0.5) / axis.scale;
  const double fraction = axis.to > 1 ? at * (axis.from - 1) / (axis.to - 1) : 0;
  switch (coordinates) {
    case kHalfPixelSymmetric:
      return centre - 0.5 + (axis.from - axis.to / axis.scale) / 2;
    case kPytorchHalfPixel:
      return axis.to > 1 ? centre - 0.5 : 0;
    case kAlignCorners:
      return fraction;
    case kAsymmetric:
      return at / axis.scale;
    case kTfHalfPixel:
      return centre;
    case kCrop:
      return axis.begin * (axis.from - 1) +
             (axis.end - axis.begin) * (axis.to > 1 ? fraction : (axis.from - 1) / 2);
    default:
      return centre - 0.5;
  }
}

double nearestTo(int64_t rounding, double source) {
  // In float32, as the scale was: a place that should be whole or a half then is so exactly.
  source = static_cast<float>(source);
  if (rounding == kPreferFloor) return std::ceil(source - 0.5);
  if (rounding == kPreferCeil) return std::floor(source + 0.5);
  return rounding == kFloor ? std::floor(source) : std::ceil(source);
}

double weightAt(int64_t mode, double distance, double a) {
  if (mode == kLinear) return std::max(1 - distance, 0.0);
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? a * (((distance - 5) * distance + 8) * distance - 4) : 0;
}

Value resizeAxis(const Call& call, const Value& x, const Axis& axis) {
  const int64_t mode = call.integer("mode");
  const int64_t coordinates = coordinatesOf(call);
  const int64_t oldRounding = axis.scale < 1 ? kCeil : kFloor;
  const int64_t rounding =
      call.integer("nearest_mode", call.opset() < kModesOpset ? oldRounding : kPreferFloor);
  const double narrowing = call.flag("antialias") ? std::min(axis.scale, 1.0) : 1;
  const double reach = std::ceil(static_cast<double>(mode) / narrowing);
  if (!(axis.to * (2 * reach + 1) <= kMaxWeights)) fail(ErrorCode::Limit, "cannot resize to {}", axis.to);
  const auto count = static_cast<int64_t>(axis.to);
  const int64_t taps = mode == kNearest ? 1 : 2 * static_cast<int64_t>(reach);
  const double a = call.real("cubic_coeff_a", -0.75);
  const bool excludesOutside = call.flag("exclude_outside");

  const Tensor places(Dtype::Float64, {taps, count});
  const Tensor weights(Dtype::Float64, {taps, count});
  const Tensor isOutside(Dtype::Bool, {count});
  for (int64_t at = 0; at < count; ++at) {
    const double source = sourceOf(coordinates, axis, static_cast<double>(at));
    isOutside.data()[at] = source < 0 || source > axis.from - 1 ? 1 : 0;
    double place = mode == kNearest ? nearestTo(rounding, source) : std::floor(source) - reach + 1;
    double total = 0;
    for (int64_t cell = at; cell < taps * count; cell += count) {
      const double inside = std::clamp(place, 0.0, axis.from - 1);
      const double weight =
          excludesOutside && inside != place ? 0 : weightAt(mode, std::abs(place - source) * narrowing, a);
      places.data<double>()[cell] = inside;
      weights.data<double>()[cell] = weight;
      total += weight;
      place += 1;
    }
    for (int64_t cell = at; cell < taps * count; cell += count) weights.data<double>()[cell] /= total;
  }

  Value y = ops::take(x, constant(places.converted(Dtype::Int64)), axis.axis);
  if (mode != kNearest) {
    const Shape shape = joinDims({taps, count}, Shape(x.rank() - axis.axis - 1, 1));
    y = ops::sum(y * constant(weights.converted(x.dtype()).reshaped(shape)), {axis.axis}, true);
  }
  y = ops::flatten(y, axis.axis, axis.axis + 1);
  if (coordinates != kCrop) return y;
  return ops::where(alongAxis(constant(isOutside), axis.axis, y.rank()), call.real("extrapolation_value", 0),
                    y);
}

Vector<double> demandReals(const Call& call, size_t input) {
  return call.has(input) ? demand(call[input]).reals() : Vector<double>{};
}

/// Cubic weights overshoot the range of their inputs.
Value saturate(const Value& x, Dtype dtype) {
  const Value whole = ops::round(x);
  if (dtype == Dtype::Uint8) return ops::cast(ops::clamp(whole, 0.0, UINT8_MAX), dtype);
  return ops::cast(dtype == Dtype::Int8 ? ops::clamp(whole, INT8_MIN, INT8_MAX) : whole, dtype);
}

Value resize(Call& call) {
  Value x = call[0];
  const Dims axes = call.attribute("axes") != nullptr ? call.axes(4, x.rank()) : ops::allAxes(x);
  const Attribute* stated = call.attribute("scales");
  Vector<double> scales =
      stated != nullptr ? stated->reals : demandReals(call, call.inputs().size() == 2 ? 1 : 2);
  const Dims sizes = call.demandIntegers(3);
  const bool crops = coordinatesOf(call) == kCrop;
  const Vector<double> region = crops ? demandReals(call, 1) : Vector<double>{};
  if (scales.size() + sizes.size() != axes.size() || (!scales.empty() && !sizes.empty()) ||
      (crops && region.size() != 2 * axes.size())) {
    fail(ErrorCode::Shape, "its scales, sizes or region do not fit {} axes", axes.size());
  }
  for (size_t at = 0; at < sizes.size(); ++at) {
    scales.push_back(static_cast<double>(sizes[at]) / static_cast<double>(x.dim(axes[at])));
  }
  const int64_t policy = sizes.empty() ? kStretch : call.integer("keep_aspect_ratio_policy");
  if (policy != kStretch) {
    double common = scales[0];
    for (const double scale : scales)
      common = policy == kNotLarger ? std::min(common, scale) : std::max(common, scale);
    std::fill(scales.begin(), scales.end(), common);
  }

  if (call.integer("mode") != kNearest && !isFloat(x.dtype())) x = ops::cast(x, Dtype::Float32);
  for (size_t at = 0; at < axes.size(); ++at) {
    const auto from = static_cast<double>(x.dim(axes[at]));
    const double exact = from * scales[at];
    if (from == 0) continue;
    if (!(exact >= 0)) fail(ErrorCode::Shape, "cannot resize by {}", scales[at]);
    Axis axis{axes[at], from, std::floor(sizes.empty() ? static_cast<float>(exact) : exact + 0.5),
              scales[at]};
    if (crops) {
      axis.begin = region[at];
      axis.end = region[at + axes.size()];
    }
    if (axis.scale != 1 || axis.begin != 0 || axis.end != 1) x = resizeAxis(call, x, axis);
  }
  return x.dtype() == call[0].dtype() ? x : saturate(x, call[0].dtype());
}

constexpr Operator kOperators[] = {
    {"Resize", resize, 2, 2, "mode:nearest|linear"},
    {"Resize", resize, 1, 4,
     "antialias:i axes:I coordinate_transformation_mode:half_pixel|half_pixel_symmetric|pytorch_half_pixel|"
     "align_corners|asymmetric|tf_half_pixel_for_nn|tf_crop_and_resize cubic_coeff_a:f exclude_outside:i "
     "extrapolation_value:f keep_aspect_ratio_policy:stretch|not_larger|not_smaller "
     "mode:nearest|linear|cubic "
     "nearest_mode:round_prefer_floor|round_prefer_ceil|floor|ceil",
     1, 0, kModesOpset},
    {"Upsample", resize, 1, 1, "mode:nearest|linear scales:F!"},
    {"Upsample", resize, 2, 2, "mode:nearest|linear", 1, 0, 9},
};

}  // namespace

Operators resizeOperators() { return kOperators; }

}  // namespace reflexarc::models
