#pragma once

#include "core/tensor.h"
#include "io/sha2.h"

namespace reflexarc {

/// Checks a file against a Subresource Integrity string: any one of its strongest hashes must match.
class IntegrityCheck {
 public:
  /// Throws `structure` if it has no hash that is known here.
  explicit IntegrityCheck(std::string_view expected);

  void feed(Bytes chunk) { hash_.update(chunk); }
  /// Throws `checksum`.
  void finish();

 private:
  size_t bits_ = 0;
  Vector<std::string> digests_;
  Sha2 hash_{256};
};

}  // namespace reflexarc
