#pragma once

#include <functional>
#include <initializer_list>
#include <memory>
#include <string>

#include "core/object_class.h"
#include "core/tensor.h"

namespace reflexarc {

/// A value whose type is known only at run time: options, saved arguments, parsed JSON, and all that
/// crosses to and from the host language. Copies are cheap, and a change never shows in a copy.
class Dynamic {
 public:
  enum class Kind : uint8_t { Null, Bool, Number, BigInt, String, List, Map, Tensor, Object, Function };
  using List = Vector<Dynamic>;
  using Entry = std::pair<std::string, Dynamic>;
  /// In insertion order.
  using Map = Vector<Entry>;
  using Function = std::function<Dynamic(const List&)>;

  Dynamic() = default;
  Dynamic(const Dynamic&);
  Dynamic(Dynamic&&) noexcept;
  Dynamic& operator=(const Dynamic&);
  Dynamic& operator=(Dynamic&&) noexcept;
  ~Dynamic();

  template <class T>
  requires std::is_arithmetic_v<T> Dynamic(T value)
      : kind_(std::is_same_v<T, bool> ? Kind::Bool : Kind::Number), number_(static_cast<double>(value)) {}
  Dynamic(const char* text);
  Dynamic(std::string text);
  Dynamic(List items);
  Dynamic(Tensor tensor);
  /// A null pointer gives Null. A derived class is stored as the base that declares `kObjectClass`.
  template <class T>
  Dynamic(const std::shared_ptr<T>& object)
      : Dynamic(&T::kObjectClass, std::static_pointer_cast<typename T::ObjectBase>(object)) {}
  Dynamic(const ObjectClass* objectClass, std::shared_ptr<void> object);

  static Dynamic list(std::initializer_list<Dynamic> items = {});
  static Dynamic map(Map entries = {});
  static Dynamic bigInt(int64_t value);
  static Dynamic function(Function function);
  static Dynamic fromDims(const Dims& dims);
  /// kUnknown becomes Null.
  static Dynamic fromShape(const Shape& shape);
  static Dynamic fromStrings(const Vector<std::string>& strings);

  Kind kind() const { return kind_; }
  bool is(Kind kind) const { return kind_ == kind; }
  bool isNull() const { return is(Kind::Null); }
  /// As in `a string` or `an array of 3`, for messages.
  std::string describe() const;

  // Each throws `structure` for another kind, naming the key that this value was found under.
  bool asBool() const;
  double asNumber() const;
  int64_t asInteger() const;
  const std::string& asString() const;
  const List& asList() const;
  const Map& asMap() const;
  const Tensor& asTensor() const;
  /// A list of integers, or one integer.
  Dims asDims() const;
  /// A list of sizes, Null for an unknown one. Throws `shape` or `limit` for a bad one.
  Shape asShape() const;
  /// The name of a computed dtype; throws `dtype`.
  Dtype asDtype() const;
  Vector<std::string> asStrings() const;
  Dynamic call(const List& arguments) const;

  // Each gives the fallback for Null.
  bool boolOr(bool fallback) const { return isNull() ? fallback : asBool(); }
  double numberOr(double fallback) const { return isNull() ? fallback : asNumber(); }
  int64_t integerOr(int64_t fallback) const { return isNull() ? fallback : asInteger(); }
  Dtype dtypeOr(Dtype fallback) const { return isNull() ? fallback : asDtype(); }
  std::string stringOr(const char* fallback) const;

  template <class T>
  bool holds() const {
    return kind_ == Kind::Object && objectClass_ == &T::kObjectClass;
  }
  /// `T` is the class that declares `kObjectClass`.
  template <class T>
  std::shared_ptr<T> as() const {
    return std::static_pointer_cast<T>(objectOf(T::kObjectClass));
  }
  const ObjectClass* objectClass() const { return kind_ == Kind::Object ? objectClass_ : nullptr; }
  const std::shared_ptr<void>& objectOf(const ObjectClass& expected) const;

  /// The entry of a map; Null if it has none, or if this is Null. `key` must outlive the result.
  Dynamic operator[](const char* key) const;
  /// The item of a list; Null past its end.
  Dynamic at(size_t index) const;
  const Dynamic* find(std::string_view key) const;
  /// Adds or replaces an entry; turns Null into a map. Copies the entries, so build a large map with `map`.
  void set(std::string_view key, Dynamic value);
  /// Throws `structure` for an entry, other than a Null one, whose key is not among the space-separated
  /// `keys`.
  void allowOnly(std::string_view keys) const;

 private:
  Dynamic(Kind kind, std::shared_ptr<void> payload);
  [[noreturn]] void failExpecting(std::string_view expected) const;
  const void* payloadOf(Kind kind, const char* expected) const;

  Kind kind_ = Kind::Null;
  const char* foundUnder_ = nullptr;
  union {
    double number_ = 0;
    int64_t integer_;
    const ObjectClass* objectClass_;
  };
  std::shared_ptr<void> payload_;
};

}  // namespace reflexarc
