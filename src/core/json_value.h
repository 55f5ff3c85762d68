#pragma once

#include <memory>
#include <string>
#include <type_traits>

#include "core/shape.h"

namespace reflexarc {

/// Plain data, as JSON has it: what files say about themselves. Copies are cheap, and a change never shows
/// in a copy.
class Json {
 public:
  enum class Kind : uint8_t { Null, Bool, Number, String, List, Map };
  using List = Vector<Json>;
  using Entry = std::pair<std::string, Json>;
  /// In insertion order.
  using Map = Vector<Entry>;

  Json() = default;
  Json(const Json&);
  Json(Json&&) noexcept;
  Json& operator=(const Json&);
  Json& operator=(Json&&) noexcept;
  ~Json();

  template <class T>
  requires std::is_arithmetic_v<T> Json(T value)
      : kind_(std::is_same_v<T, bool> ? Kind::Bool : Kind::Number), number_(static_cast<double>(value)) {}
  Json(const char* text);
  Json(std::string text);
  Json(List items);
  static Json map(Map entries = {});
  static Json fromDims(const Dims& dims);

  Kind kind() const { return kind_; }
  bool is(Kind kind) const { return kind_ == kind; }
  bool isNull() const { return is(Kind::Null); }

  // Each throws `format` for another kind, naming the key that this value was found under.
  bool asBool() const;
  double asNumber() const;
  /// Saturates, so that the largest 64-bit integer survives its rounding to a double.
  int64_t asInteger() const;
  const std::string& asString() const;
  const List& asList() const;
  const Map& asMap() const;
  /// A list of integers, or one integer. A Null item gives kUnknown.
  Dims asDims() const;

  // Each gives the fallback for Null.
  bool boolOr(bool fallback) const { return isNull() ? fallback : asBool(); }
  double numberOr(double fallback) const { return isNull() ? fallback : asNumber(); }
  int64_t integerOr(int64_t fallback) const { return isNull() ? fallback : asInteger(); }
  std::string stringOr(const char* fallback) const;

  /// The entry of a map; Null if it has none, or if this is no map. `key` must outlive the result.
  Json operator[](const char* key) const;
  /// The item of a list; Null past its end, or if this is Null.
  Json at(size_t index) const;
  /// Null if there is no such entry, or if this is no map.
  const Json* find(std::string_view key) const;
  /// Adds or replaces an entry; turns Null into a map. Copies the entries, so build a large map with `map`.
  void set(std::string_view key, Json value);

 private:
  Json(Kind kind, std::shared_ptr<const void> payload);
  const void* payloadOf(Kind kind) const;

  Kind kind_ = Kind::Null;
  const char* foundUnder_ = nullptr;
  double number_ = 0;
  std::shared_ptr<const void> payload_;
};

}  // namespace reflexarc
