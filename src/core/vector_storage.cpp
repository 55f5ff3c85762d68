#include "core/vector_storage.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <new>

#include "core/error.h"
#include "core/spare_blocks.h"

namespace reflexarc {
namespace {

constexpr size_t kMaxBytes = INT32_MAX;
/// Most vectors never outgrow this.
constexpr size_t kFirstBytes = 32;
/// Up to here a loop beats the call of `memmove`, which an engine makes outside the module.
constexpr size_t kFewBytes = 96;

/// The ranges may overlap if `to` comes first.
void copyBytes(char* to, const char* from, size_t bytes) {
  if (bytes > kFewBytes || bytes % sizeof(uint32_t) != 0) return void(std::memmove(to, from, bytes));
#pragma clang loop vectorize(disable) unroll(disable)
  for (size_t at = 0; at < bytes; at += sizeof(uint32_t)) {
    uint32_t word = 0;
    std::memcpy(&word, from + at, sizeof word);
    std::memcpy(to + at, &word, sizeof word);
  }
}

}  // namespace

VectorStorage::VectorStorage(const ItemKind& kind, size_t capacity) {
  if (uint64_t{capacity} * kind.bytes > kMaxBytes || capacity > kMaxBytes) throw std::bad_alloc();
  void* block = SpareBlocks::take(sizeof(Header) + capacity * kind.bytes);
  items_ = reinterpret_cast<char*>(new (block) Header{&kind, capacity} + 1);
}

VectorStorage::VectorStorage(VectorStorage&& other) noexcept
    : items_(std::exchange(other.items_, nullptr)), size_(std::exchange(other.size_, 0)) {}

VectorStorage& VectorStorage::operator=(VectorStorage&& other) noexcept {
  // `other` may belong to one of the items that this frees.
  VectorStorage old(std::move(other));
  swap(old);
  old.truncate(0);
  return *this;
}

VectorStorage::~VectorStorage() {
  if (items_) SpareBlocks::giveBack(header(), sizeof(Header) + header()->capacity * header()->kind->bytes);
}

void VectorStorage::swap(VectorStorage& other) noexcept {
  std::swap(items_, other.items_);
  std::swap(size_, other.size_);
}

size_t VectorStorage::capacityFor(const ItemKind& kind, size_t added) const {
  if (added > kMaxBytes - size_) throw std::bad_alloc();
  const size_t needed = size_ + added;
  if (needed <= capacity()) return capacity();
  return std::max(needed, items_ ? 2 * capacity() : kFirstBytes / kind.bytes);
}

void VectorStorage::relocate(const ItemKind& kind, char* place, char* items, size_t count) noexcept {
  if (count == 0) return;
  const size_t bytes = count * kind.bytes;
  if (!kind.move) return copyBytes(place, items, bytes);
  for (size_t at = 0; at < bytes; at += kind.bytes) {
    kind.move(place + at, items + at);
    kind.destroy(items + at, 1);
  }
}

void VectorStorage::moveInto(VectorStorage& larger, size_t gapAt, size_t gap) noexcept {
  const ItemKind& kind = *larger.header()->kind;
  relocate(kind, larger.items_, items_, gapAt);
  relocate(kind, larger.items_ + (gapAt + gap) * kind.bytes, items_ + gapAt * kind.bytes, size_ - gapAt);
  larger.size_ = std::exchange(size_, 0) + gap;
  swap(larger);
}

void VectorStorage::makeItems(const ItemKind& kind, char* place, size_t count, const Source& source) {
  const char* first = static_cast<const char*>(source.first);
  if (!kind.destroy && count > 0) {
    const size_t bytes = count * kind.bytes;
    if (source.stride != 0) return copyBytes(place, first, bytes);
    source.make(place, first);
    for (size_t done = kind.bytes; done < bytes; done *= 2)
      copyBytes(place + done, place, std::min(done, bytes - done));
    return;
  }
  size_t made = 0;
  try {
    for (; made < count; ++made) source.make(place + made * kind.bytes, first + made * source.stride);
  } catch (...) {
    if (kind.destroy) kind.destroy(place, made);
    throw;
  }
}

void VectorStorage::reserve(const ItemKind& kind, size_t count) {
  if (count <= capacity()) return;
  VectorStorage larger(kind, count);
  if (size_ == 0) return swap(larger);
  moveInto(larger, size_, 0);
}

void VectorStorage::append(const ItemKind& kind, Make make, const void* source) {
  if (!items_) reserve(kind, capacityFor(kind, 1));
  char* end = items_ + size_ * kind.bytes;
  if (size_ == capacity()) return void(insert(kind, end, 1, {make, source, 0}));
  make(end, source);
  ++size_;
}

void* VectorStorage::extend(const ItemKind& kind) {
  if (size_ == capacity()) reserve(kind, capacityFor(kind, 1));
  return items_ + size_++ * kind.bytes;
}

void* VectorStorage::insert(const ItemKind& kind, const void* at, size_t count, const Source& source) {
  const size_t offset = static_cast<const char*>(at) - items_;
  const size_t index = offset / kind.bytes;
  if (count == 0 || (index == size_ && count <= capacity() - size_)) {
    makeItems(kind, items_ + offset, count, source);
    size_ += count;
  } else {
    VectorStorage larger(kind, capacityFor(kind, count));
    makeItems(kind, larger.items_ + offset, count, source);
    moveInto(larger, index, count);
  }
  return items_ + offset;
}

void VectorStorage::resize(const ItemKind& kind, size_t count, Make make, const void* source) {
  if (count <= size_) return truncate(count);
  insert(kind, items_ + size_ * kind.bytes, count - size_, {make, source, 0});
}

void VectorStorage::copyFrom(const ItemKind& kind, Make make, const void* first, size_t count) {
  if (count == 0) return;
  VectorStorage copy(kind, count);
  if (kind.destroy) {
    makeItems(kind, copy.items_, count, {make, first, kind.bytes});
  } else {
    copyBytes(copy.items_, static_cast<const char*>(first), count * kind.bytes);
  }
  copy.size_ = count;
  swap(copy);
}

bool VectorStorage::overwrite(const VectorStorage& other) noexcept {
  if (other.size_ > capacity()) return false;
  size_ = other.size_;
  if (size_ > 0) copyBytes(items_, other.items_, size_ * header()->kind->bytes);
  return true;
}

void VectorStorage::truncate(size_t count) noexcept {
  if (count == size_) return;
  const ItemKind& kind = *header()->kind;
  const size_t dropped = std::exchange(size_, count) - count;
  if (kind.destroy) kind.destroy(items_ + count * kind.bytes, dropped);
}

void* VectorStorage::erase(const void* first, const void* last) noexcept {
  char* const gap = items_ + (static_cast<const char*>(first) - items_);
  if (first == last) return gap;
  const ItemKind& kind = *header()->kind;
  const size_t count = (static_cast<const char*>(last) - gap) / kind.bytes;
  if (kind.destroy) kind.destroy(gap, count);
  size_ -= count;
  relocate(kind, gap, gap + count * kind.bytes, size_ - (gap - items_) / kind.bytes);
  return gap;
}

size_t VectorStorage::checked(size_t index) const {
  if (index >= size_) fail(ErrorCode::Index, "a list of {} has no item {}", size_, index);
  return index;
}

}  // namespace reflexarc
