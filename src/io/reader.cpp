#include "io/reader.h"

#include "core/error.h"

namespace reflexarc {

ReadLimits ReadLimits::upTo(double maxBytes) {
  if (!(maxBytes >= 0)) fail(ErrorCode::Structure, "maxBytes: expected a count of bytes, got {}", maxBytes);
  // Small enough that sums of sizes cannot overflow.
  return {static_cast<int64_t>(maxBytes < 0x1p40 ? maxBytes : 0x1p40)};
}

void ReadLimits::check(uint64_t bytes, std::string_view what) const {
  if (bytes <= static_cast<uint64_t>(maxBytes)) return;
  fail(ErrorCode::Limit, "{} takes {} bytes, over the limit of {} (maxBytes)", what,
       bytes > INT64_MAX ? INT64_MAX : bytes, maxBytes);
}

}  // namespace reflexarc
