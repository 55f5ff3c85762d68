#pragma once

#include <cstddef>
#include <map>

namespace reflexarc {

/// Adds aligned room to `total` and gives its offset. Throws `limit` past 2 GiB.
size_t reserveBytes(size_t& total, size_t bytes);

/// Hands out offsets in one arena, reusing the room of what has been released.
class ArenaLayout {
 public:
  /// Throws `limit` past 2 GiB.
  size_t reserve(size_t bytes);
  void release(size_t offset, size_t bytes);
  /// The most that was ever in use.
  size_t size() const { return size_; }

 private:
  /// Sizes by offset; no two touch, and none touches the top.
  std::map<size_t, size_t> holes_;
  size_t top_ = 0;
  size_t size_ = 0;
};

}  // namespace reflexarc
