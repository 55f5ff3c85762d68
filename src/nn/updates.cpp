#include "nn/updates.h"

#include <algorithm>

#include "graph/ops.h"

namespace reflexarc::nn {

Value gradientNorm(const Gradients& gradients) {
  Value squares = ops::scalar(0);
  for (const auto& [variable, gradient] : gradients) {
    if (gradient) squares = squares + ops::sum(ops::square(gradient), ops::allAxes(gradient));
  }
  return ops::sqrt(squares);
}

Gradients clipGradientNorm(Gradients gradients, const Value& limit) {
  constexpr double kEpsilon = 1e-6;
  const Value norm = gradientNorm(gradients);
  const Value factor = ops::minimum(ops::cast(limit, norm.dtype()) / (norm + kEpsilon), 1.0);
  for (auto& [variable, gradient] : gradients) {
    if (gradient) gradient = gradient * ops::cast(factor, gradient.dtype());
  }
  return gradients;
}

Gradients clipGradientValues(Gradients gradients, const Value& limit) {
  for (auto& [variable, gradient] : gradients) {
    if (!gradient) continue;
    const Value high = ops::cast(limit, gradient.dtype());
    gradient = ops::clamp(gradient, -high, high);
  }
  return gradients;
}

Updates softUpdate(const Vector<Field>& target, const Vector<Field>& source, const Value& tau) {
  Updates updates;
  for (const Field& field : target) {
    const auto isShared = [&](const Field& other) { return other.variable == field.variable; };
    if (std::any_of(source.begin(), source.end(), isShared)) continue;
    const auto twin = std::find_if(source.begin(), source.end(),
                                   [&](const Field& other) { return other.name == field.name; });
    const TensorType& type = field.variable->type();
    if (twin == source.end() || twin->variable->type() != type) {
      fail(ErrorCode::Mismatch, "the source has no \"{}\" of type {}", field.name, type.text());
    }
    Value next = twin->variable->read();
    if (tau && isFloat(type.dtype)) {
      const Value share = ops::cast(tau, type.dtype);
      next = field.variable->read() * (1 - share) + next * share;
    }
    updates.emplace_back(field.variable, next);
  }
  return updates;
}

}  // namespace reflexarc::nn
