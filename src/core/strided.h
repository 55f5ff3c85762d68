#pragma once

#include <array>

#include "core/shape.h"

namespace reflexarc {

/// A row-major walk over a shape, for up to three operands with strides of their own.
class StridedLoop {
 public:
  static constexpr size_t kMaxOperands = 3;
  using Offsets = std::array<ptrdiff_t, kMaxOperands>;

  StridedLoop(const Shape& shape, const Vector<Dims>& strides);

 private:
  friend class StridedCursor;
  struct Axis {
    size_t size;
    Offsets strides;
  };
  /// Innermost first, with axes merged wherever every operand allows it.
  Vector<Axis> axes_;
  size_t total_;
};

/// Visits a loop in runs along its innermost axis, without allocating.
class StridedCursor {
 public:
  explicit StridedCursor(const StridedLoop& loop, size_t longestRun = SIZE_MAX)
      : loop_(loop), longestRun_(longestRun) {}

  /// Moves to the first run, or the next; false after the last.
  bool next();
  size_t count() const { return count_; }
  /// The row-major index of the run's first element.
  size_t flat() const { return flat_; }
  ptrdiff_t offset(size_t operand) const { return offsets_[operand]; }
  ptrdiff_t stride(size_t operand) const { return loop_.axes_[0].strides[operand]; }

 private:
  const StridedLoop& loop_;
  size_t longestRun_;
  size_t count_ = 0;
  size_t flat_ = 0;
  StridedLoop::Offsets offsets_{};
  /// Merged axes have two elements or more, so no tensor has more of them than this.
  std::array<size_t, 56> position_{};
};

/// Copies `count` elements of `itemBytes` each; strides count elements.
void copyStrided(const void* source, ptrdiff_t sourceStride, void* target, ptrdiff_t targetStride,
                 size_t count, size_t itemBytes);

}  // namespace reflexarc
