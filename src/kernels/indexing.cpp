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

/// Single elements along the last axis. The slabs of a batch share their indices, so those are checked once.
bool gatherWords(const Picks& picks, const int64_t* indices, const uint8_t* x, uint8_t* picked) {
  const int32_t size = picks.sizes[0];
  const int64_t lowest = picks.wrapsNegative ? -size : 0;
  for (int batch = 0; batch < picks.batches; ++batch, indices += picks.count) {
#pragma GCC unroll 1
    for (int pick = 0; pick < picks.count; ++pick) {
      if (indices[pick] < lowest || indices[pick] >= size) return false;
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

}  // namespace

bool transferRows(Transfer transfer, const Picks& picks, const int64_t* indices, void* x, void* picked) {
  auto* next = static_cast<uint8_t*>(picked);
  if (transfer == Transfer::Gather && picks.depth == 1 && picks.rowBytes == kFloatBytes) {
    return gatherWords(picks, indices, static_cast<const uint8_t*>(x), next);
  }
  for (int slab = 0; slab < picks.batches * picks.slabs; ++slab) {
    const int64_t* index = indices + static_cast<ptrdiff_t>(slab / picks.slabs) * picks.count * picks.depth;
    for (int pick = 0; pick < picks.count; ++pick, next += picks.rowBytes) {
      ptrdiff_t row = slab;
#pragma GCC unroll 1
      for (int axis = 0; axis < picks.depth; ++axis, ++index) {
        const int32_t size = picks.sizes[axis];
        const int64_t position = picks.wrapsNegative && *index < 0 ? *index + size : *index;
        if (position < 0 || position >= size) return false;
        row = row * size + static_cast<ptrdiff_t>(position);
      }
      uint8_t* place = static_cast<uint8_t*>(x) + row * picks.rowBytes;
      if (transfer == Transfer::AddFloats) {
        addRow(reinterpret_cast<float*>(place), reinterpret_cast<const float*>(next),
               picks.rowBytes / kFloatBytes);
      } else if (transfer == Transfer::Gather) {
        copyRow(next, place, picks.rowBytes);
      } else {
        copyRow(place, next, picks.rowBytes);
      }
    }
  }
  return true;
}

}  // namespace reflexarc::kernels
