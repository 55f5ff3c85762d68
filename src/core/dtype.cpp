#include "core/dtype.h"

#include <array>

#include "core/error.h"

namespace reflexarc {
namespace {

struct Traits {
  const char* name;
  uint8_t bytes;
  uint8_t exactBits;
  bool isSigned;
};

constexpr std::array<Traits, 14> kTraits = {{
    {"float32", 4, 24, true},
    {"float64", 8, 53, true},
    {"int8", 1, 7, true},
    {"uint8", 1, 8, false},
    {"int32", 4, 31, true},
    {"int64", 8, 63, true},
    {"bool", 1, 1, false},
    {"int16", 2, 15, true},
    {"uint16", 2, 16, false},
    {"uint32", 4, 32, false},
    {"uint64", 8, 64, false},
    {"float16", 2, 11, true},
    {"bfloat16", 2, 8, true},
    {"string", 1, 0, false},
}};

const Traits& traitsOf(Dtype dtype) { return kTraits[static_cast<size_t>(dtype)]; }

}  // namespace

const char* dtypeName(Dtype dtype) { return traitsOf(dtype).name; }

Dtype parseDtype(std::string_view name) {
  for (size_t i = 0; i < kTraits.size(); ++i) {
    if (name == kTraits[i].name) return static_cast<Dtype>(i);
  }
  fail(ErrorCode::Dtype, "unknown dtype \"{}\"; expected float32, float64, int8, uint8, int32, int64 or bool",
       name);
}

size_t itemSize(Dtype dtype) { return traitsOf(dtype).bytes; }

bool widens(Dtype from, Dtype to) {
  if (from == to) return true;
  if (from == Dtype::String || to == Dtype::String) return false;
  if (isFloat(from)) return isFloat(to) && itemSize(to) > itemSize(from);
  return traitsOf(to).exactBits >= traitsOf(from).exactBits &&
         (traitsOf(to).isSigned || !traitsOf(from).isSigned);
}

Dtype promote(Dtype a, Dtype b) {
  if (isFloat(a) != isFloat(b)) return isFloat(a) ? a : b;
  if (widens(a, b)) return b;
  return widens(b, a) ? a : Dtype::Int32;
}

}  // namespace reflexarc
