#pragma once

#include <optional>

#include "core/nest.h"
#include "core/tensor.h"

namespace reflexarc {

/// What a tensor must look like. Bounds describe; they are not enforced.
struct Spec : TensorType {
  /// Inclusive float64 bounds that broadcast against the shape; both are empty without bounds.
  Tensor minimum;
  Tensor maximum;

  // What a file may say, or leave open, about an input or a state.
  /// When false, any rank fits, and `shape` only stands in while a step is recorded.
  bool hasRank = true;
  /// An input that is not listed has a default, and so does not show in `inputSpec`.
  bool isListed = true;
  /// The file's dtype where graphs compute in another. For float16, bare 16-bit words are its bits.
  std::optional<Dtype> storedDtype;
  /// What a state starts from. It has the spec's dtype and broadcasts to its shape; empty means zeros.
  Tensor initial;

  Spec() = default;
  Spec(TensorType type) : TensorType(std::move(type)) {}
  Spec(Dtype dtype, Shape shape) : TensorType{dtype, std::move(shape)} {}
  /// Throws `shape` if a bound does not broadcast, and `structure` if the minimum is above the maximum.
  static Spec bounded(TensorType type, const Tensor& minimum, const Tensor& maximum);

  bool isBounded() const { return static_cast<bool>(minimum); }
};

/// The row-major index, in a tensor of shape `from`, of what broadcasting to `to` puts at `element`.
size_t broadcastSource(const Shape& from, const Shape& to, size_t element);

}  // namespace reflexarc
