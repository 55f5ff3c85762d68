#include "core/error.h"

#include <array>

namespace reflexarc {

const char* errorCodeName(ErrorCode code) {
  static constexpr std::array kNames = {"structure", "shape",    "dtype",       "index",    "nan",
                                        "session",   "closed",   "fetch",       "aborted",  "format",
                                        "truncated", "checksum", "unsupported", "mismatch", "limit"};
  return kNames[static_cast<size_t>(code)];
}

Error Error::within(std::string_view place) const {
  return place.empty() ? *this : Error(code_, format("{}: {}", place, message_));
}

void failWithPieces(ErrorCode code, const char* pattern, std::initializer_list<Piece> pieces) {
  throw Error(code, formatPieces(pattern, pieces));
}

}  // namespace reflexarc
