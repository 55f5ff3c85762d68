// Room for exceptions when memory has run out. This replaces libc++abi's own, whose list of free blocks can
// turn into a cycle when exceptions that overlap in time are freed, as they are when a handler throws.
#include <cstddef>
#include <cstdlib>

namespace {

constexpr size_t kAlignment = 16;

struct Spare {
  alignas(kAlignment) char bytes[240];
  bool isTaken;
};

Spare spares[8];

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): libc++abi's names.
namespace __cxxabiv1 {

__attribute__((used)) void* __aligned_malloc_with_fallback(size_t size) {
  if (void* block = std::aligned_alloc(kAlignment, (size + kAlignment - 1) & -kAlignment)) return block;
  for (Spare& spare : spares) {
    if (spare.isTaken || size > sizeof spare.bytes) continue;
    spare.isTaken = true;
    return spare.bytes;
  }
  return nullptr;
}

__attribute__((used)) void __aligned_free_with_fallback(void* block) {
  for (Spare& spare : spares) {
    if (block != spare.bytes) continue;
    spare.isTaken = false;
    return;
  }
  std::free(block);
}

}  // namespace __cxxabiv1
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
