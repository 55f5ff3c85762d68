#pragma once

#include <optional>
#include <string>

#include "core/limits.h"
#include "core/tensor.h"

namespace reflexarc {

/// What bounds one read. Sizes that a file declares are checked against it before anything is allocated.
struct ReadLimits {
  /// For each file, and for what it inflates to.
  int64_t maxBytes = kDefaultMaxFileBytes;

  /// From a user's option, which may be infinite. Throws `structure` for one that is no size.
  static ReadLimits upTo(double maxBytes);
  /// Throws `limit` if `what`, as in `the header`, is declared to be larger than a file may be.
  void check(uint64_t bytes, std::string_view what) const;
};

/// A push parser for one file and then its companions. It does no I/O, and its errors give the cause
/// alone: whoever feeds it adds the file's name.
class Reader {
 public:
  virtual ~Reader() = default;

  /// The next bytes of the current file, in chunks of any size.
  virtual void feed(Bytes chunk) = 0;
  /// The current file has ended; throws `truncated` if it should not have.
  virtual void finish() = 0;
  /// Asked after each `finish`: a file to feed next, named relative to the first one's folder. The
  /// feeder refuses a name that leaves that folder.
  virtual std::optional<std::string> nextFile() { return std::nullopt; }
};

}  // namespace reflexarc
