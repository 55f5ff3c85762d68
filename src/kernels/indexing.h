#pragma once

#include "kernels/layout.h"

namespace reflexarc::kernels {

/// Rows of x [batches, slabs, sizes..., width], named by int64 indices [batches, count, depth].
struct Picks {
  int batches = 1;
  int slabs = 1;
  int count = 0;
  int depth = 1;
  int32_t sizes[kMaxAxes] = {};
  int rowBytes = 0;
  bool wrapsNegative = false;
};

enum class Transfer : uint8_t { Gather, Scatter, AddFloats };

/// Moves rows between `x` and `picked` [batches, slabs, count, width], in order. It stops and gives false at
/// an index that is out of range.
bool transferRows(Transfer transfer, const Picks& picks, const int64_t* indices, void* x, void* picked);

}  // namespace reflexarc::kernels
