#pragma once

#include "core/nest.h"
#include "core/tensor.h"

namespace reflexarc {

/// What a tensor must look like. Bounds describe; they are not enforced.
struct Spec : TensorType {
  /// Inclusive float64 bounds that broadcast against the shape; both are empty without bounds.
  Tensor minimum;
  Tensor maximum;

  Spec() = default;
  Spec(TensorType type) : TensorType(std::move(type)) {}
  Spec(Dtype dtype, Shape shape) : TensorType{dtype, std::move(shape)} {}
  /// Throws `shape` if a bound does not broadcast, and `structure` if the minimum is above the maximum.
  static Spec bounded(TensorType type, const Tensor& minimum, const Tensor& maximum);

  bool isBounded() const { return static_cast<bool>(minimum); }
};

}  // namespace reflexarc
