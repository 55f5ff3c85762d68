#include "runner/memory.h"

namespace reflexarc::runner {
namespace {

uint32_t arenaAddress = 0;
uint32_t arenaCapacity = 0;

bool growMemoryTo(int64_t end) {
  const int64_t missing = (end + kPageBytes - 1) / kPageBytes - __builtin_wasm_memory_size(0);
  return end <= kMaxTensorBytes && (missing <= 0 || __builtin_wasm_memory_grow(0, missing) != SIZE_MAX);
}

}  // namespace

int64_t elementCount(const Record& record, int32_t begin, int32_t end) {
  int64_t count = 1;
  for (int32_t axis = begin; axis < end && axis < record.rank; ++axis) {
    count *= static_cast<uint32_t>(record.sizes[axis]);
    if (count > kMaxTensorBytes) count = kMaxTensorBytes + 1;
  }
  return count;
}

int64_t byteCount(int32_t argument) {
  return elementCount(model().records[argument]) * model().arguments[argument].itemBytes;
}

Outcome reserve(uint32_t& address, uint32_t& capacity, int64_t bytes) {
  if (address != 0 && bytes <= capacity) return kDone;
  const bool isLast = address != 0 && address + capacity + kLineBytes == model().end;
  const uint32_t start = isLast ? address : model().end;
  const int64_t needed = (bytes + kLineBytes - 1) / kLineBytes * kLineBytes;
  int64_t room = isLast || needed > int64_t{2} * capacity ? needed : int64_t{2} * capacity;
  if (!growMemoryTo(start + room + kLineBytes)) {
    room = needed;
    if (!growMemoryTo(start + room + kLineBytes)) {
      return Failure(kPastLimit) << "out of memory: could not allocate " << bytes << " bytes";
    }
  }
  __builtin_memmove(at<void>(start), at<void>(address), capacity);
  address = start;
  capacity = static_cast<uint32_t>(room);
  model().end = start + capacity + kLineBytes;
  return kDone;
}

Outcome reserveArgument(int32_t argument, int64_t bytes) {
  return reserve(model().records[argument].data, model().arguments[argument].capacity, bytes);
}

Outcome reserveArena(int64_t bytes) { return reserve(arenaAddress, arenaCapacity, bytes); }
uint32_t arena() { return arenaAddress; }

}  // namespace reflexarc::runner
