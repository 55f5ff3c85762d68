#pragma once

#include <optional>
#include <string>

#include "core/tensor.h"

namespace reflexarc {

/// The start of one MessagePack value. What it contains follows it in the file.
struct MsgpackHead {
  enum class Kind : uint8_t { Nil, Bool, Integer, Real, String, Binary, Extension, Array, Map };

  Kind kind = Kind::Nil;
  /// The value of a Bool or an Integer; the type of an Extension.
  int64_t integer = 0;
  double real = 0;
  /// Bytes, items or pairs.
  uint64_t length = 0;
};

/// Takes heads off chunks of any size.
class MsgpackDecoder {
 public:
  /// None if `chunk` ends first: the next call goes on from there. Throws `format`.
  std::optional<MsgpackHead> takeHead(Bytes& chunk);

 private:
  std::string held_;
};

}  // namespace reflexarc
