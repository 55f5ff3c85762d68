#pragma once

#include <span>

#include "core/shape.h"
#include "kernels/layout.h"
#include "kernels/operations.h"

namespace reflexarc {

/// The operations that kernels name in their parameters, a bit for each. A compiled model drops the rest.
struct OperationSets {
  /// Looked up in kernels::kPlaneKernels.
  uint64_t lanes = 0;
  /// Looked up in kernels::kRealFunctions and kernels::kIntegerFunctions.
  uint64_t reals = 0;
  uint64_t integers = 0;
};

/// One node's arithmetic as data: what becomes a step.
///
/// A size may stand for a multiple of the batch size (see any_rows.h). Sums and products of sizes carry that
/// along, so take no quotient of an axis that could be the batch here: leave that to the kernel.
struct Kernel {
  kernels::Routine routine = kernels::Routine::None;
  int64_t items = 1;
  /// See exec::Step.
  int64_t itemCost = 0;
  int64_t scratchBytes = 0;
  Dims parameters{};
  OperationSets operations{};

  explicit operator bool() const { return routine != kernels::Routine::None; }

  /// Adds a struct of parameters, or an entry of the list after one.
  template <template <class> class Parameters>
  Kernel& add(const Parameters<int64_t>& words) {
    return addWords(&words, sizeof words / sizeof(int64_t));
  }
  Kernel& addWords(const void* words, size_t count);

  /// These note the use, and give the operation back.
  kernels::Operation onLanes(kernels::Operation operation);
  kernels::Operation onElements(kernels::Operation operation, Dtype dtype);
};

/// Elements picked by strides, which count elements.
struct Layout {
  Shape shape;
  Dims strides;
  int64_t offset = 0;

  static Layout rowMajor(const Shape& shape);
  /// Some of the axes, with `start` as their offset.
  Layout along(const Dims& axes, int64_t start = 0) const;
  Layout between(size_t firstAxis, size_t endAxis, int64_t start = 0) const;
};

/// Drops the axes of one element from layouts of one shape, and merges neighbours that all of them can.
void mergeAxes(std::span<Layout> layouts);
/// Throws `limit` past kernels::kMaxAxes.
kernels::GridOf<int64_t> gridOf(const Shape& shape);
kernels::StridedOf<int64_t> stridedOf(const Layout& layout, size_t operand, size_t itemBytes);

/// Lists where each element of a layout lies, after the parameters so far. Throws `limit` for too many.
void addOffsets(Kernel& kernel, const Layout& layout);

/// Starts a kernel that copies parts of its inputs to its one output, in turn.
Kernel copyKernel(Dtype dtype, size_t inputCount);
void addCopy(Kernel& kernel, size_t input, const Layout& source, const Layout& target);

}  // namespace reflexarc
