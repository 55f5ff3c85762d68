#pragma once

#include <string_view>

#include "io/bytes.h"

namespace reflexarc {

/// One table of a FlatBuffer that is wholly in memory. Fields are numbered from 0, in the schema's order.
/// Whatever points past the end throws `truncated`, and anything else that is malformed `format`.
class FlatTable {
 public:
  /// An absent table, whose fields all have their defaults.
  FlatTable() = default;
  static FlatTable root(Bytes file);

  explicit operator bool() const { return !file_.empty(); }

  template <class T>
  T scalar(size_t field, T fallback = {}) const {
    const uint64_t at = placeOf(field);
    return at == 0 ? fallback : load<T>(at);
  }
  bool flag(size_t field, bool fallback = false) const { return scalar<uint8_t>(field, fallback) != 0; }

  // An absent field is empty.
  FlatTable table(size_t field) const;
  Vector<FlatTable> tables(size_t field) const;
  /// The elements of a vector of scalars that have `width` bytes each.
  Bytes elements(size_t field, size_t width = 1) const;
  std::string_view text(size_t field) const { return asText(elements(field)); }

  template <class T>
  Dims integers(size_t field) const {
    const Bytes all = elements(field, sizeof(T));
    Dims values;
    for (size_t at = 0; at < all.size(); at += sizeof(T)) values.push_back(loadAs<T>(&all[at]));
    return values;
  }

  /// `size` bytes from `offset` in the whole file.
  Bytes range(uint64_t offset, uint64_t size) const;

 private:
  /// The table that the offset at `reference` points to.
  FlatTable(Bytes file, uint64_t reference);

  template <class T>
  T load(uint64_t at) const {
    return loadAs<T>(range(at, sizeof(T)).data());
  }
  /// 0 if the field is absent.
  uint64_t placeOf(size_t field) const;

  Bytes file_;
  uint64_t start_ = 0;
  /// The vtable's entries.
  Bytes fieldOffsets_;
};

/// The strings of a FlexBuffer whose root is a vector of them. Throws `format` for any other.
Vector<std::string_view> flexStrings(Bytes buffer);

}  // namespace reflexarc
