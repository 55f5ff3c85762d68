#pragma once

#include <cstddef>
#include <new>
#include <utility>

namespace reflexarc {

/// While one lives, the small blocks that vectors free wait for the next vectors. Planning makes and drops
/// thousands of shapes, and would spend a sixth of its time in the allocator.
class SpareBlocks {
 public:
  SpareBlocks() { ++users; }
  SpareBlocks(const SpareBlocks&) = delete;
  SpareBlocks& operator=(const SpareBlocks&) = delete;
  ~SpareBlocks();

  static void* take(size_t bytes) {
    const size_t grains = grainsIn(bytes);
    if (grains >= kSizeCount || !spares[grains]) return ::operator new(grains* kGrain);
    return std::exchange(spares[grains], spares[grains]->next);
  }

  /// `bytes` is what it was taken with.
  static void giveBack(void* block, size_t bytes) noexcept {
    const size_t grains = grainsIn(bytes);
    if (grains >= kSizeCount || users == 0) return ::operator delete(block);
    spares[grains] = new (block) Spare{spares[grains]};
  }

 private:
  struct Spare {
    Spare* next;
  };

  static constexpr size_t kGrain = 8;
#ifdef __wasm__
  static constexpr size_t kSizeCount = 24;
#else
  // None is ever kept, so that the sanitizers see each block freed.
  static constexpr size_t kSizeCount = 1;
#endif
  static size_t grainsIn(size_t bytes) { return (bytes + kGrain - 1) / kGrain; }

  static inline thread_local int users = 0;
  /// By their size in grains.
  static inline thread_local Spare* spares[kSizeCount] = {};
};

inline SpareBlocks::~SpareBlocks() {
  if (--users > 0) return;
  for (Spare*& first : spares) {
    while (first) ::operator delete(std::exchange(first, first->next));
  }
}

}  // namespace reflexarc
