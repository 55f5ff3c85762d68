#include "runtime/arena.h"

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "core/limits.h"

namespace reflexarc {
namespace {

/// Rounded up so that whatever follows is aligned for every kernel.
size_t alignedBytes(size_t bytes) { return (bytes + 15) / 16 * 16; }

}  // namespace

size_t reserveBytes(size_t& total, size_t bytes) {
  if (static_cast<int64_t>(total) + static_cast<int64_t>(bytes) > kMaxTensorBytes) {
    fail(ErrorCode::Limit, "out of memory: the call needs more than 2 GiB");
  }
  return std::exchange(total, total + alignedBytes(bytes));
}

size_t ArenaLayout::reserve(size_t bytes) {
  bytes = alignedBytes(bytes);
  if (bytes == 0) return 0;
  // Looking at every hole would make a long graph quadratic.
  constexpr int kMostHolesTried = 64;
  int tried = 0;
  for (auto hole = holes_.begin(); hole != holes_.end() && tried < kMostHolesTried; ++hole, ++tried) {
    const auto [offset, room] = *hole;
    if (room < bytes) continue;
    holes_.erase(hole);
    if (room > bytes) holes_[offset + bytes] = room - bytes;
    return offset;
  }
  const size_t offset = reserveBytes(top_, bytes);
  size_ = std::max(size_, top_);
  return offset;
}

void ArenaLayout::release(size_t offset, size_t bytes) {
  if (bytes == 0) return;
  size_t end = offset + alignedBytes(bytes);
  auto next = holes_.lower_bound(offset);
  if (next != holes_.end() && next->first == end) {
    end += next->second;
    next = holes_.erase(next);
  }
  if (next != holes_.begin() && std::prev(next)->first + std::prev(next)->second == offset) {
    offset = std::prev(next)->first;
    holes_.erase(std::prev(next));
  }
  if (end == top_) {
    top_ = offset;
  } else {
    holes_[offset] = end - offset;
  }
}

}  // namespace reflexarc
