#include "kernels/indexing.h"

#include "kernels/simd.h"

namespace reflexarc::kernels {
namespace {

using namespace simd;

REFLEXARC_INLINE void copyRow(uint8_t* target, const uint8_t* source, int bytes) {
  if (bytes == kFloatBytes) {
    std::memcpy(target, source, kFloatBytes);
  } else {
    std::memcpy(target, source, bytes);
  }
}

REFLEXARC_INLINE void addRow(float* target, const float* source, int count) {
#pragma GCC unroll 1
  for (int at = 0; at < count; at += kLanes)
    storeUpTo(target + at, load(target + at) + load(source + at), count - at);
}

void combineRow(const ScatterOf<int32_t>& scatter, uint8_t* target, const uint8_t* source) {
  const Dtype dtype = scatter.dtype;
#pragma GCC unroll 1
  for (int at = 0; at < scatter.picks.rowBytes; at += bytesOf(dtype)) {
    Wide old;
    Wide update;
    loadWide(dtype, target + at, 0, 1, &old);
    loadWide(dtype, source + at, 0, 1, &update);
    old = compute(scatter.operation, isFloat(dtype), old, update);
    storeWide(&old, isFloat(dtype), 1, dtype, target + at, 0);
  }
}

bool refuse(void* scratch, int64_t index, int64_t size) {
  *static_cast<BadIndex*>(scratch) = {index, size};
  return false;
}

/// Single elements along the last axis. The slabs of a batch share their indices, so those are checked once.
bool gatherWords(const Picks& picks, const int64_t* indices, const uint8_t* x, uint8_t* picked,
                 void* scratch) {
  const int32_t size = picks.sizes[0];
  const int64_t lowest = picks.wrapsNegative ? -size : 0;
  for (int batch = 0; batch < picks.batches; ++batch, indices += picks.count) {
#pragma GCC unroll 1
    for (int pick = 0; pick < picks.count; ++pick) {
      if (indices[pick] < lowest || indices[pick] >= size) return refuse(scratch, indices[pick], size);
    }
    for (int slab = 0; slab < picks.slabs; ++slab, x += size * kFloatBytes) {
#pragma clang loop vectorize(disable) unroll(disable)
      for (int pick = 0; pick < picks.count; ++pick, picked += kFloatBytes) {
        const auto position = static_cast<int32_t>(indices[pick]);
        copyRow(picked, x + (position + (position >> 31 & size)) * kFloatBytes, kFloatBytes);
      }
    }
  }
  return true;
}

/// Calls `visit(row of x, row of picked)` for each pick, in order.
template <class Visit>
REFLEXARC_INLINE bool eachPick(const Picks& picks, const void* indices, uint8_t* x, uint8_t* picked,
                               void* scratch, Visit visit) {
  for (int slab = 0; slab < picks.batches * picks.slabs; ++slab) {
    const int64_t* index = static_cast<const int64_t*>(indices) +
                           static_cast<ptrdiff_t>(slab / picks.slabs) * picks.count * picks.depth;
    for (int pick = 0; pick < picks.count; ++pick, picked += picks.rowBytes) {
      ptrdiff_t row = slab;
#pragma GCC unroll 1
      for (int axis = 0; axis < picks.depth; ++axis, ++index) {
        const int32_t size = picks.sizes[axis];
        const int64_t position = picks.wrapsNegative && *index < 0 ? *index + size : *index;
        if (position < 0 || position >= size) return refuse(scratch, *index, size);
        row = row * size + static_cast<ptrdiff_t>(position);
      }
      visit(x + row * picks.rowBytes, picked);
    }
  }
  return true;
}

}  // namespace

bool gather(const Picks& picks, Operands operands, Items /*items*/) {
  uint8_t* x = bytesAt(operands, 0);
  uint8_t* picked = bytesAt(operands, 2);
  if (picks.depth == 1 && picks.rowBytes == kFloatBytes) {
    return gatherWords(picks, static_cast<const int64_t*>(operands[1]), x, picked, operands[3]);
  }
  return eachPick(picks, operands[1], x, picked, operands[3],
                  [&](const uint8_t* row, uint8_t* target) { copyRow(target, row, picks.rowBytes); });
}

bool scatter(const ScatterOf<int32_t>& scatter, Operands operands, Items /*items*/) {
  const int bytes = scatter.picks.rowBytes;
  if (operands[3] != operands[0]) std::memcpy(operands[3], operands[0], scatter.wholeBytes);
  return eachPick(scatter.picks, operands[1], bytesAt(operands, 3), bytesAt(operands, 2), operands[4],
                  [&](uint8_t* row, const uint8_t* update) {
                    if (scatter.operation == Operation::Copy) {
                      copyRow(row, update, bytes);
                    } else if (scatter.operation == Operation::Add && scatter.dtype == Dtype::Float32) {
                      addRow(reinterpret_cast<float*>(row), reinterpret_cast<const float*>(update),
                             bytes / kFloatBytes);
                    } else {
                      combineRow(scatter, row, update);
                    }
                  });
}

}  // namespace reflexarc::kernels
