// `operator new`, in place of libc++'s, which takes two calls to reach `malloc`.
#include <cstdlib>
#include <new>

namespace {

/// What `malloc` keeps before each block.
constexpr size_t kHeaderBytes = sizeof(size_t);
/// `malloc` never splits off less than this, and leaves such a rest with the block. In whole multiples there
/// is no rest, so the memory in use does not creep up as the heap fills with holes.
constexpr size_t kLeastChunk = 16;

}  // namespace

// NOLINTNEXTLINE(misc-new-delete-overloads): libc++'s `operator delete` calls `free`.
void* operator new(size_t bytes) {
  const size_t rounded = bytes + ((0 - kHeaderBytes - bytes) & (kLeastChunk - 1));
  void* block = rounded < bytes ? nullptr : std::malloc(rounded);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}
