#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include "core/dtype.h"
#include "core/vector.h"

namespace reflexarc {

/// One argument of `format`. It borrows its value, which keeps every call site small.
class Piece {
 public:
  Piece(const char* text) : kind_(Kind::CString), pointer_(text) {}
  Piece(const std::string& text) : kind_(Kind::String), pointer_(&text) {}
  Piece(const std::string_view& text) : kind_(Kind::View), pointer_(&text) {}
  Piece(const Vector<int64_t>& shape) : kind_(Kind::Shape), pointer_(&shape) {}
  Piece(Dtype dtype) : Piece(dtypeName(dtype)) {}
  Piece(double real) : kind_(Kind::Real), real_(real) {}
  template <std::integral T>
  Piece(T integer) : kind_(Kind::Integer), integer_(static_cast<int64_t>(integer)) {}

  void appendTo(std::string& out) const;

 private:
  enum class Kind : uint8_t { CString, String, View, Shape, Real, Integer };
  Kind kind_;
  union {
    const void* pointer_;
    double real_;
    int64_t integer_;
  };
};

std::string formatPieces(const char* pattern, std::initializer_list<Piece> pieces);

/// Replaces each `{}`. Stands in for std::format and iostreams, which cost too much download.
template <class... Args>
std::string format(const char* pattern, const Args&... args) {
  return formatPieces(pattern, {Piece(args)...});
}

std::string join(const Vector<std::string>& parts, std::string_view separator = ", ");

/// `parent.child`, or `child` under an empty parent.
std::string joinPath(std::string_view parent, std::string_view child);

size_t editDistance(std::string_view a, std::string_view b);

}  // namespace reflexarc
