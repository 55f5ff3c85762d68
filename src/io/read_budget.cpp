#include "io/read_budget.h"

namespace reflexarc {

void ReadBudget::expectBytes(uint64_t count, std::string_view what) const {
  limits.check(count, what);
  if (isFileSizeExact && inflating == 0 && count > static_cast<uint64_t>(fileBytes)) {
    fail(ErrorCode::Truncated, "the file is cut short: it has {} bytes, and {} takes {}", fileBytes, what,
         count);
  }
}

void ReadBudget::countInflated(size_t count) {
  inflatedBytes += static_cast<int64_t>(count);
  effort += static_cast<int64_t>(count);
  if (inflatedBytes > limits.maxBytes) {
    fail(ErrorCode::Limit, "the file inflates past the limit of {} bytes (maxBytes)", limits.maxBytes);
  }
}

void ReadBudget::countKeyBytes(size_t count) {
  constexpr uint64_t kMaxKeyBytes = uint64_t{64} << 20;
  keyBytes += count;
  if (keyBytes > kMaxKeyBytes) fail(ErrorCode::Limit, "the keys take over {} bytes", kMaxKeyBytes);
}

bool isArgumentFault(const Error& error) {
  const ErrorCode code = error.code();
  return code == ErrorCode::Structure || code == ErrorCode::Shape || code == ErrorCode::Dtype ||
         code == ErrorCode::Index;
}

void failCutShort(std::string_view place) {
  fail(ErrorCode::Truncated, "the file is cut short: it ends in {}", place);
}

}  // namespace reflexarc
