#pragma once

#include <cstdint>

namespace reflexarc {

/// How many more bytes of tensors may be allocated, however many are freed, before that throws `limit`.
/// It is as good as endless, except around work that is only worth doing while it stays small.
inline int64_t& storageAllowance() {
  static thread_local int64_t bytes = INT64_MAX;
  return bytes;
}

}  // namespace reflexarc
