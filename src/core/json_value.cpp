#include "core/json_value.h"

#include <cmath>

#include "core/error.h"

namespace reflexarc {
namespace {

const char* nameOf(Json::Kind kind) {
  static constexpr const char* kNames[] = {"nothing",  "true or false", "a number",
                                           "a string", "a list",        "an object"};
  return kNames[static_cast<size_t>(kind)];
}

[[noreturn]] void failExpecting(const char* key, const char* expected, Piece got) {
  const Error error(ErrorCode::Format, formatPieces("expected {}, got {}", {expected, got}));
  throw error.within(key != nullptr ? key : "");
}

}  // namespace

// Out of line: inlined at every use, these would be a large part of the download.
Json::Json(const Json&) = default;
Json::Json(Json&&) noexcept = default;
Json& Json::operator=(const Json&) = default;
Json& Json::operator=(Json&&) noexcept = default;
Json::~Json() = default;

Json::Json(Kind kind, std::shared_ptr<const void> payload) : kind_(kind), payload_(std::move(payload)) {}
Json::Json(const char* text) : Json(std::string(text)) {}
Json::Json(std::string text) : Json(Kind::String, std::make_shared<std::string>(std::move(text))) {}
Json::Json(List items) : Json(Kind::List, std::make_shared<List>(std::move(items))) {}
Json Json::map(Map entries) { return {Kind::Map, std::make_shared<Map>(std::move(entries))}; }

Json Json::fromDims(const Dims& dims) {
  List items;
  for (const int64_t size : dims) items.push_back(size);
  return items;
}

const void* Json::payloadOf(Kind kind) const {
  if (kind_ != kind) failExpecting(foundUnder_, nameOf(kind), nameOf(kind_));
  return payload_.get();
}

bool Json::asBool() const {
  payloadOf(Kind::Bool);
  return number_ != 0;
}

double Json::asNumber() const {
  payloadOf(Kind::Number);
  return number_;
}

int64_t Json::asInteger() const {
  if (asNumber() != std::trunc(number_)) failExpecting(foundUnder_, "an integer", number_);
  if (std::abs(number_) >= 0x1p63) return number_ > 0 ? INT64_MAX : INT64_MIN;
  return static_cast<int64_t>(number_);
}

const std::string& Json::asString() const {
  return *static_cast<const std::string*>(payloadOf(Kind::String));
}
const Json::List& Json::asList() const { return *static_cast<const List*>(payloadOf(Kind::List)); }
const Json::Map& Json::asMap() const { return *static_cast<const Map*>(payloadOf(Kind::Map)); }
std::string Json::stringOr(const char* fallback) const { return isNull() ? fallback : asString(); }

Dims Json::asDims() const {
  if (kind_ != Kind::List) return {asInteger()};
  Dims dims;
  for (size_t index = 0; index < asList().size(); ++index) dims.push_back(at(index).integerOr(kUnknown));
  return dims;
}

const Json* Json::find(std::string_view key) const {
  if (kind_ != Kind::Map) return nullptr;
  for (const Entry& entry : asMap()) {
    if (entry.first == key) return &entry.second;
  }
  return nullptr;
}

Json Json::operator[](const char* key) const {
  const Json* found = find(key);
  Json result = found != nullptr ? *found : Json();
  result.foundUnder_ = key;
  return result;
}

Json Json::at(size_t index) const {
  Json result = !isNull() && index < asList().size() ? asList()[index] : Json();
  result.foundUnder_ = foundUnder_;
  return result;
}

void Json::set(std::string_view key, Json value) {
  Map entries = isNull() ? Map() : asMap();
  size_t index = 0;
  while (index < entries.size() && entries[index].first != key) ++index;
  if (index == entries.size()) entries.emplace_back(key, Json());
  value.foundUnder_ = nullptr;
  entries[index].second = std::move(value);
  *this = map(std::move(entries));
}

}  // namespace reflexarc
