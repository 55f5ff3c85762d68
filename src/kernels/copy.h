#pragma once

#include <span>

#include "kernels/layout.h"

namespace reflexarc::kernels {

/// Copies elements of 1, 4 or 8 bytes between any two layouts that do not overlap. It is fastest when the
/// target's columns are adjacent, and the source's columns or rows.
struct Copy {
  Grid grid;
  Strided source;
  Strided target;
};

void runCopies(std::span<const Copy> copies, int itemBytes, void* const* buffers);

}  // namespace reflexarc::kernels
