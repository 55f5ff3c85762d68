#pragma once

#include <functional>

#include "checkpoint/formats/collector.h"

namespace reflexarc {

/// The place of one stored value in a file.
struct Extent {
  int64_t offset = 0;
  int64_t size = 0;
  /// The collector's entry.
  size_t entry = 0;
  /// For the caller's own use.
  size_t tag = 0;
};

/// Splits a file among extents that a header or index has listed.
class ExtentSplitter {
 public:
  /// Gets each extent's bytes in order, with their position in it. An empty extent gets one call.
  using Receiver = std::function<void(const Extent& extent, int64_t at, Bytes bytes)>;

  /// Starts on another file. Throws `format` if extents overlap.
  void start(Collector& collector, Vector<Extent> extents, Receiver receiver);
  void feed(Bytes chunk);
  void finish();
  /// Where the last extent ends.
  int64_t end() const { return end_; }
  int64_t position() const { return position_; }

 private:
  Collector* collector_ = nullptr;
  /// The next one is last.
  Vector<Extent> extents_;
  Receiver receiver_;
  int64_t position_ = 0;
  int64_t end_ = 0;
};

/// The usual receiver: copies into the entry's tensor, which it makes at the first byte.
void fillEntry(StoredTensor& entry, int64_t at, Bytes bytes);

}  // namespace reflexarc
