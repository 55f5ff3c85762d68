#include "api/dynamic.h"

#include <cmath>

#include "core/error.h"

namespace reflexarc {

// Out of line: inlined at every use, these would be a large part of the download.
Dynamic::Dynamic(const Dynamic&) = default;
Dynamic::Dynamic(Dynamic&&) noexcept = default;
Dynamic& Dynamic::operator=(const Dynamic&) = default;
Dynamic& Dynamic::operator=(Dynamic&&) noexcept = default;
Dynamic::~Dynamic() = default;

Dynamic::Dynamic(Kind kind, std::shared_ptr<void> payload) : kind_(kind), payload_(std::move(payload)) {}
Dynamic::Dynamic(const char* text) : Dynamic(std::string(text)) {}
Dynamic::Dynamic(std::string text) : Dynamic(Kind::String, std::make_shared<std::string>(std::move(text))) {}
Dynamic::Dynamic(List items) : Dynamic(Kind::List, std::make_shared<List>(std::move(items))) {}
Dynamic::Dynamic(Tensor tensor) : Dynamic(Kind::Tensor, std::make_shared<Tensor>(std::move(tensor))) {}
Dynamic::Dynamic(const ObjectClass* objectClass, std::shared_ptr<void> object)
    : kind_(object ? Kind::Object : Kind::Null), objectClass_(objectClass), payload_(std::move(object)) {}

Dynamic Dynamic::list(std::initializer_list<Dynamic> items) { return List(items); }
Dynamic Dynamic::map(Map entries) { return {Kind::Map, std::make_shared<Map>(std::move(entries))}; }

Dynamic Dynamic::bigInt(int64_t value) {
  Dynamic result(Kind::BigInt, nullptr);
  result.integer_ = value;
  return result;
}

Dynamic Dynamic::function(Function function) {
  return {Kind::Function, std::make_shared<Function>(std::move(function))};
}

Dynamic Dynamic::fromDims(const Dims& dims) { return List(dims.begin(), dims.end()); }

Dynamic Dynamic::fromShape(const Shape& shape) {
  List sizes;
  for (const int64_t size : shape) sizes.push_back(size == kUnknown ? Dynamic() : Dynamic(size));
  return sizes;
}

Dynamic Dynamic::fromStrings(const Vector<std::string>& strings) {
  return List(strings.begin(), strings.end());
}

std::string Dynamic::describe() const {
  switch (kind_) {
    case Kind::Null:
      return "nothing";
    case Kind::Bool:
      return asBool() ? "true" : "false";
    case Kind::Number:
      return format("the number {}", number_);
    case Kind::BigInt:
      return format("the bigint {}", integer_);
    case Kind::String:
      return format("the string \"{}\"", asString().substr(0, 40));
    case Kind::List:
      return format("an array of {}", asList().size());
    case Kind::Map:
      return "an object";
    case Kind::Tensor:
      return format("a tensor {}", asTensor().type().text());
    case Kind::Object:
      return format("a {}", objectClass_->name);
    case Kind::Function:
      break;
  }
  return "a function";
}

void Dynamic::failExpecting(std::string_view expected) const {
  const Error error(ErrorCode::Structure, format("expected {}, got {}", expected, describe()));
  throw error.within(foundUnder_ != nullptr ? foundUnder_ : "");
}

const void* Dynamic::payloadOf(Kind kind, const char* expected) const {
  if (kind_ != kind) failExpecting(expected);
  return payload_.get();
}

bool Dynamic::asBool() const {
  if (kind_ != Kind::Bool) failExpecting("true or false");
  return number_ != 0;
}

double Dynamic::asNumber() const {
  if (kind_ == Kind::BigInt) return static_cast<double>(integer_);
  if (kind_ != Kind::Number) failExpecting("a number");
  return number_;
}

int64_t Dynamic::asInteger() const {
  if (kind_ == Kind::BigInt) return integer_;
  if (kind_ != Kind::Number || number_ != std::trunc(number_) || std::abs(number_) >= 0x1p63) {
    failExpecting("an integer");
  }
  return static_cast<int64_t>(number_);
}

const std::string& Dynamic::asString() const {
  return *static_cast<const std::string*>(payloadOf(Kind::String, "a string"));
}

const Dynamic::List& Dynamic::asList() const {
  return *static_cast<const List*>(payloadOf(Kind::List, "an array"));
}

const Dynamic::Map& Dynamic::asMap() const {
  return *static_cast<const Map*>(payloadOf(Kind::Map, "an object"));
}

const Tensor& Dynamic::asTensor() const {
  return *static_cast<const Tensor*>(payloadOf(Kind::Tensor, "a tensor"));
}

Dims Dynamic::asDims() const {
  if (kind_ != Kind::List) return {asInteger()};
  Dims dims;
  for (size_t i = 0; i < asList().size(); ++i) dims.push_back(at(i).asInteger());
  return dims;
}

Shape Dynamic::asShape() const {
  if (kind_ != Kind::List) fail(ErrorCode::Shape, "a shape is an array of sizes; got {}", describe());
  Shape shape;
  for (const Dynamic& size : asList()) {
    const bool valid = size.isNull() || (size.is(Kind::Number) && size.number_ >= 0 &&
                                         size.number_ < 0x1p53 && size.number_ == std::trunc(size.number_));
    if (!valid) fail(ErrorCode::Shape, "a size is a whole number from 0, or null; got {}", size.describe());
    shape.push_back(size.integerOr(kUnknown));
  }
  checkRank(shape);
  return shape;
}

Dtype Dynamic::asDtype() const {
  if (kind_ != Kind::String) fail(ErrorCode::Dtype, "expected the name of a dtype, got {}", describe());
  const Dtype dtype = parseDtype(asString());
  if (!isComputed(dtype)) fail(ErrorCode::Dtype, "{} is read from files but not computed with", dtype);
  return dtype;
}

Vector<std::string> Dynamic::asStrings() const {
  Vector<std::string> strings;
  for (size_t i = 0; i < asList().size(); ++i) strings.push_back(at(i).asString());
  return strings;
}

Dynamic Dynamic::call(const List& arguments) const {
  return (*static_cast<const Function*>(payloadOf(Kind::Function, "a function")))(arguments);
}

std::string Dynamic::stringOr(const char* fallback) const { return isNull() ? fallback : asString(); }

const std::shared_ptr<void>& Dynamic::objectOf(const ObjectClass& expected) const {
  if (objectClass() != &expected) failExpecting(format("a {}", expected.name));
  return payload_;
}

const Dynamic* Dynamic::find(std::string_view key) const {
  if (isNull()) return nullptr;
  for (const Entry& entry : asMap()) {
    if (entry.first == key) return &entry.second;
  }
  return nullptr;
}

Dynamic Dynamic::operator[](const char* key) const {
  const Dynamic* found = find(key);
  Dynamic result = found != nullptr ? *found : Dynamic();
  result.foundUnder_ = key;
  return result;
}

Dynamic Dynamic::at(size_t index) const {
  Dynamic result = index < asList().size() ? asList()[index] : Dynamic();
  result.foundUnder_ = foundUnder_;
  return result;
}

void Dynamic::set(std::string_view key, Dynamic value) {
  *this = map(isNull() ? Map() : asMap());
  value.foundUnder_ = nullptr;
  if (const Dynamic* found = find(key)) {
    *const_cast<Dynamic*>(found) = std::move(value);
  } else {
    static_cast<Map*>(payload_.get())->emplace_back(key, std::move(value));
  }
}

void Dynamic::allowOnly(std::string_view keys) const {
  if (isNull()) return;
  const std::string padded = format(" {} ", keys);
  for (const auto& [key, value] : asMap()) {
    if (!value.isNull() && padded.find(format(" {} ", key)) == std::string::npos) {
      fail(ErrorCode::Structure,
           keys.empty() ? "unknown option \"{}\": it takes none"
                        : "unknown option \"{}\"; the options are: {}",
           key, keys);
    }
  }
}

}  // namespace reflexarc
