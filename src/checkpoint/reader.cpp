#include "checkpoint/reader.h"

#include "core/error.h"

namespace reflexarc {

void ReadLimits::check(uint64_t bytes, std::string_view what) const {
  if (bytes <= static_cast<uint64_t>(maxBytes)) return;
  fail(ErrorCode::Limit, "{} takes {} bytes, over the limit of {} (maxBytes)", what,
       bytes > INT64_MAX ? INT64_MAX : bytes, maxBytes);
}

}  // namespace reflexarc
