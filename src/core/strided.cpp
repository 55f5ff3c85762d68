#include "core/strided.h"

#include <algorithm>
#include <cstring>

namespace reflexarc {
namespace {

template <size_t kBytes>
void copyItems(const uint8_t* source, ptrdiff_t sourceStride, uint8_t* target, ptrdiff_t targetStride,
               size_t count) {
  for (size_t i = 0; i < count; ++i) {
    const auto at = static_cast<ptrdiff_t>(i * kBytes);
    std::memcpy(target + at * targetStride, source + at * sourceStride, kBytes);
  }
}

}  // namespace

StridedLoop::StridedLoop(const Shape& shape, const Vector<Dims>& strides) : total_(elementCount(shape)) {
  for (size_t axis = shape.size(); axis-- > 0 && total_ > 0;) {
    if (shape[axis] == 1) continue;
    Axis outer{static_cast<size_t>(shape[axis]), {}};
    bool merges = !axes_.empty();
    for (size_t i = 0; i < strides.size(); ++i) {
      outer.strides[i] = static_cast<ptrdiff_t>(strides[i][axis]);
      merges =
          merges && outer.strides[i] == axes_.back().strides[i] * static_cast<ptrdiff_t>(axes_.back().size);
    }
    if (merges) {
      axes_.back().size *= outer.size;
    } else {
      axes_.push_back(outer);
    }
  }
  if (axes_.empty()) axes_.push_back({1, {}});
}

bool StridedCursor::next() {
  flat_ += count_;
  if (flat_ >= loop_.total_) return false;
  size_t advance = count_;
  for (size_t axis = 0; advance > 0; ++axis) {
    const StridedLoop::Axis& along = loop_.axes_[axis];
    const bool wraps = position_[axis] + advance == along.size;
    const auto moved = wraps ? -static_cast<ptrdiff_t>(position_[axis]) : static_cast<ptrdiff_t>(advance);
    for (size_t i = 0; i < offsets_.size(); ++i) offsets_[i] += moved * along.strides[i];
    position_[axis] += moved;
    advance = wraps ? 1 : 0;
  }
  count_ = std::min(longestRun_, loop_.axes_[0].size - position_[0]);
  return true;
}

void copyStrided(const void* source, ptrdiff_t sourceStride, void* target, ptrdiff_t targetStride,
                 size_t count, size_t itemBytes) {
  if (sourceStride == 1 && targetStride == 1) {
    std::memcpy(target, source, count * itemBytes);
    return;
  }
  static constexpr std::array kCopies = {copyItems<1>, copyItems<2>, copyItems<4>, copyItems<8>};
  kCopies[__builtin_ctz(itemBytes)](static_cast<const uint8_t*>(source), sourceStride,
                                    static_cast<uint8_t*>(target), targetStride, count);
}

}  // namespace reflexarc
