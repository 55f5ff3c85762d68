#pragma once

#include "core/shape.h"

namespace reflexarc {

/// How a kernel slides over the spatial axes. Every list has one entry an axis, or is empty for the default.
struct Window {
  /// A convolution takes this from its weight.
  Dims size{};
  Dims stride{};
  Dims dilation{};
  Dims padBefore{};
  Dims padAfter{};

  /// With defaults filled in and single entries repeated for `rank` axes. Throws `shape` for bad entries.
  Window completed(size_t rank) const;
  bool isPadded() const;
  /// The distance from the first tap to past the last.
  int64_t span(size_t axis) const { return (size[axis] - 1) * dilation[axis] + 1; }
  /// The count of positions along each spatial axis of `[N, C, in...]`.
  Shape positions(const Shape& input) const;
};

}  // namespace reflexarc
