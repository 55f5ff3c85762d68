#include "checkpoint/formats/extents.h"

#include <algorithm>
#include <cstring>

#include "core/error.h"
#include "io/bytes.h"

namespace reflexarc {

void ExtentSplitter::start(Collector& collector, Vector<Extent> extents, Receiver receiver) {
  const auto isLater = [](const Extent& a, const Extent& b) {
    return a.offset != b.offset ? a.offset > b.offset : a.size > b.size;
  };
  // A heap sort, which is a fraction of the code of std::sort.
  std::make_heap(extents.begin(), extents.end(), isLater);
  std::sort_heap(extents.begin(), extents.end(), isLater);
  end_ = 0;
  for (size_t index = extents.size(); index-- > 0;) {
    const Extent& extent = extents[index];
    const std::string& key = collector.entry(extent.entry).key;
    if (extent.size < 0 || extent.offset < (extent.size == 0 ? 0 : end_)) {
      fail(ErrorCode::Format, "the bytes of \"{}\" overlap others or lie outside the file", key);
    }
    collector.limits.check(static_cast<uint64_t>(extent.offset) + extent.size, "the data");
    end_ = std::max(end_, extent.offset + extent.size);
  }
  collector_ = &collector;
  extents_ = std::move(extents);
  receiver_ = std::move(receiver);
  position_ = 0;
}

void ExtentSplitter::feed(Bytes chunk) {
  if (position_ == 0) collector_->expectBytes(end_, "the data");
  for (; !extents_.empty(); extents_.pop_back()) {
    const Extent& extent = extents_.back();
    if (extent.size == 0) {
      receiver_(extent, 0, {});
      continue;
    }
    if (position_ < extent.offset) position_ += std::ssize(takeUpTo(chunk, extent.offset - position_));
    if (chunk.empty()) return;
    const Bytes part = takeUpTo(chunk, extent.offset + extent.size - position_);
    receiver_(extent, position_ - extent.offset, part);
    position_ += std::ssize(part);
    if (position_ < extent.offset + extent.size) return;
  }
  position_ += std::ssize(chunk);
}

void ExtentSplitter::finish() {
  feed({});
  if (extents_.empty()) return;
  failCutShort(format("\"{}\", after {} of {} bytes of data", collector_->entry(extents_.back().entry).key,
                      position_, end_));
}

void fillEntry(StoredTensor& entry, int64_t at, Bytes bytes) {
  if (!entry.tensor) entry.tensor = Tensor(entry.type.dtype, entry.type.shape);
  if (!bytes.empty()) std::memcpy(entry.tensor.data() + at, bytes.data(), bytes.size());
}

}  // namespace reflexarc
