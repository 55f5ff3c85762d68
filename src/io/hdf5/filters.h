#pragma once

#include <optional>
#include <string>

#include "io/hdf5/image.h"

namespace reflexarc::hdf5 {

/// What a dataset's chunks went through on their way into the file.
class Filters {
 public:
  explicit Filters(std::optional<Cursor> message);

  bool isEmpty() const { return ids_.empty(); }
  /// Names a filter that cannot be undone; empty if all can.
  std::string unsupported() const;
  /// Undoes all but those whose bit is set in `skipped`. Throws unless that gives `size` bytes.
  std::string undo(Bytes stored, uint64_t skipped, size_t size, size_t elementBytes) const;

 private:
  Vector<uint64_t> ids_;
};

}  // namespace reflexarc::hdf5
