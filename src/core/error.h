#pragma once

#include <exception>
#include <string>

#include "core/text.h"

namespace reflexarc {

enum class ErrorCode : uint8_t {
  Structure,
  Shape,
  Dtype,
  Index,
  Nan,
  Session,
  Closed,
  Fetch,
  Aborted,
  Format,
  Truncated,
  Checksum,
  Unsupported,
  Mismatch,
  Limit,
};

const char* errorCodeName(ErrorCode code);

class Error : public std::exception {
 public:
  Error(ErrorCode code, std::string message) : code_(code), message_(std::move(message)) {}

  ErrorCode code() const { return code_; }
  const char* what() const noexcept override { return message_.c_str(); }
  const std::string& message() const { return message_; }

  /// The same error with `place: ` in front. Inner code gives the cause; one outer place names the spot.
  Error within(std::string_view place) const;

 private:
  ErrorCode code_;
  std::string message_;
};

[[noreturn]] void failWithPieces(ErrorCode code, const char* pattern, std::initializer_list<Piece> pieces);

template <class... Args>
[[noreturn]] void fail(ErrorCode code, const char* pattern, const Args&... args) {
  failWithPieces(code, pattern, {Piece(args)...});
}

}  // namespace reflexarc
