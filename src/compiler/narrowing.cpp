#include "compiler/narrowing.h"

#include <algorithm>
#include <cmath>

namespace reflexarc::compiler {
namespace {

using Floats = std::span<const float>;

constexpr float kLargestHalf = 65504;
constexpr float kLargestInteger = 127;
/// Smaller tensors save next to nothing, and are often tables of exact numbers.
constexpr int64_t kFewestValues = 64;

/// Rounds to the nearest, and ties to even.
uint16_t toHalf(float value) {
  constexpr int kFractionBits = 10;
  constexpr int kLeastExponent = -14;
  const int exponent = value == 0 ? kLeastExponent : std::max(std::ilogb(value), kLeastExponent);
  const auto steps = static_cast<int>(std::rint(std::ldexp(std::abs(value), kFractionBits - exponent)));
  return (std::signbit(value) ? 0x8000 : 0) + ((exponent - kLeastExponent) << kFractionBits) + steps;
}

NarrowedValues toHalves(Floats values) {
  NarrowedValues halves;
  for (const float value : values) putLittleEndian(halves.bytes, toHalf(value), sizeof(uint16_t));
  return halves;
}

NarrowedValues scalesFor(Floats values, size_t count, size_t run) {
  NarrowedValues scaled{{}, Vector<float>(count), run};
  for (size_t i = 0; i < values.size(); ++i) {
    float& scale = scaled.scales[i / run % count];
    scale = std::max(scale, std::abs(values[i]) / kLargestInteger);
  }
  return scaled;
}

/// The mean of the logarithms of the scales: a bit less of it is a bit more of precision in every value.
double coarseness(const NarrowedValues& scaled) {
  double sum = 0;
  size_t count = 0;
  for (const float scale : scaled.scales) {
    if (scale == 0) continue;
    sum += std::log(scale);
    ++count;
  }
  return count == 0 ? 0 : sum / static_cast<double>(count);
}

/// Frameworks keep the output channels first or last, behind any axes of gates, directions or members.
/// The values show which: a scale for each channel fits them best along the axis where channels differ.
NarrowedValues toIntegers(Floats values, const Shape& shape) {
  constexpr size_t kFewestForScale = 8;
  NarrowedValues best = scalesFor(values, 1, values.size());
  const auto consider = [&](size_t count, size_t run) {
    if (values.size() / count < kFewestForScale) return;
    NarrowedValues other = scalesFor(values, count, run);
    // Each scale takes the room of four values, which must be worth it.
    const auto cost = [&](const NarrowedValues& scaled) {
      return coarseness(scaled) +
             16.0 * static_cast<double>(scaled.scales.size()) / static_cast<double>(values.size());
    };
    if (cost(other) < cost(best) || best.scales.size() == 1) best = std::move(other);
  };
  for (size_t axis = 1; axis < shape.size(); ++axis) {
    consider(elementCount(shape, 0, axis), elementCount(shape, axis, shape.size()));
  }
  consider(shape.back(), 1);
  for (size_t i = 0; i < values.size(); ++i) {
    const float scale = best.scales[i / best.run % best.scales.size()];
    const float steps =
        scale == 0 ? 0 : std::clamp(std::rint(values[i] / scale), -kLargestInteger, kLargestInteger);
    best.bytes += static_cast<char>(static_cast<int8_t>(steps));
  }
  return best;
}

}  // namespace

std::optional<NarrowedValues> narrow(const TensorType& type, Bytes data, Weights storage) {
  if (storage == Weights::Float32 || type.dtype != Dtype::Float32 || elementCount(type.shape) < kFewestValues)
    return {};
  // Biases, gains and the statistics of observations are few, and their errors would not average out.
  if (std::ranges::count_if(type.shape, [](int64_t size) { return size > 1; }) < 2) return {};
  Vector<float> values(data.size() / sizeof(float));
  std::memcpy(values.data(), data.data(), data.size());
  // Such values are masks, not weights.
  if (!std::ranges::all_of(values, [](float value) { return std::abs(value) <= kLargestHalf; })) return {};
  return storage == Weights::Float16 ? toHalves(values) : toIntegers(values, type.shape);
}

}  // namespace reflexarc::compiler
