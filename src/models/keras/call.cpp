#include "models/keras/call.h"

#include <algorithm>
#include <utility>

#include "io/scanning.h"

namespace reflexarc::keras {
namespace {

constexpr uint64_t kMaxSteps = 5'000'000;

Argument literalArgument(const Json& literal) {
  Argument argument{literal};
  if (!literal.is(Json::Kind::List)) return argument;
  for (const Json& item : literal.asList()) argument.items.push_back(literalArgument(item));
  return argument;
}

}  // namespace

Dtype dtypeNamed(const Json& name) {
  const std::string text =
      name.isNull() ? "float32" : textOf(name.is(Json::Kind::Map) ? name["config"] : name);
  if (indexOfWord("float16 bfloat16 float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64 bool",
                  text) < 0) {
    fail(ErrorCode::Unsupported, "dtype {}", text);
  }
  return models::computedDtype(parseDtype(text));
}

Value Value::maskedBy(const Value& steps) const {
  Value masked = *this;
  masked.mask = Mask{steps.ref, steps.rank};
  return masked;
}

int64_t Value::axis(int64_t given) const {
  if (given < -rank || given >= rank)
    fail(ErrorCode::Format, "a tensor of rank {} has no axis {}", rank, given);
  return given < 0 ? given + rank : given;
}

Dims Value::axes(const Json& given) const {
  Dims found = given.isNull() ? dimRange(0, rank) : given.asDims();
  for (int64_t& one : found) one = axis(one);
  std::sort(found.begin(), found.end());
  found.erase(std::unique(found.begin(), found.end()), found.end());
  return found;
}

Argument Argument::of(const Values& values) {
  if (values.size() == 1) return {.value = values[0]};
  Argument list;
  for (const Value& value : values) list.items.push_back({.value = value});
  return list;
}

Values Argument::tensors() const {
  if (value) return {*value};
  Values all;
  for (const Argument& item : items) {
    for (const Value& tensor : item.tensors()) all.push_back(tensor);
  }
  return all;
}

void Translation::spend(uint64_t count) {
  steps += count;
  if (steps > kMaxSteps) fail(ErrorCode::Limit, "the model has too many layers");
}

Call::Call(Translation& translation, const Json& layer, Place place, Arguments arguments)
    : kind(textOf(layer["class_name"])),
      b(translation.builder),
      translation_(translation),
      layer_(layer),
      config_(layer["config"]),
      place_(std::move(place)),
      arguments_(std::move(arguments)) {
  place_.isTrainable &= flag("trainable", true);
}

bool Call::flag(const char* key, bool fallback) const {
  const Json given = config_[key];
  return given.is(Json::Kind::Number) ? given.asNumber() != 0 : given.boolOr(fallback);
}

Dims Call::sizes(const char* key, int64_t count, int64_t fallback, int64_t least) const {
  Dims given = config_[key].isNull() ? Dims{fallback} : config_[key].asDims();
  if (given.size() == 1) given = Dims(static_cast<size_t>(count), given[0]);
  const bool fits =
      std::all_of(given.begin(), given.end(), [&](int64_t one) { return one >= least && one <= INT32_MAX; });
  if (!fits || std::ssize(given) != count) fail(ErrorCode::Format, "its {} cannot be {}", key, given);
  return given;
}

int64_t Call::spatialRank() const { return kind[kind.find_first_of("123")] - '0'; }

std::string Call::policy() const {
  const Json given = config_["dtype"];
  if (!given.is(Json::Kind::Map)) return textOf(given);
  const Json settings = given["config"];
  return settings["mode"].isNull()
             ? textOf(settings["name"])
             : format("{}_from_{}", textOf(settings["mode"]), textOf(settings["source_name"]));
}

Dtype Call::dtype() const { return policy().ends_with("float64") ? Dtype::Float64 : Dtype::Float32; }

std::string Call::quantization() const {
  const std::string name = policy();
  return name.find("_from_") == std::string::npos ? "" : std::string(textBefore(name, "_from_"));
}

Argument Call::argument(size_t position, std::string_view names) const {
  if (position < arguments_.positional.size()) return arguments_.positional[position];
  for (const Argument& named : arguments_.named) {
    if (named.isGiven() && indexOfWord(names, named.key) >= 0) return named;
  }
  for (; !names.empty(); names = textAfter(names, " ")) {
    if (const Json* setting = config_.find(textBefore(names, " "))) return literalArgument(*setting);
  }
  return {};
}

Values Call::inputs() const {
  Values tensors = argument(0, "inputs sequences x").tensors();
  if (tensors.empty()) fail(ErrorCode::Format, "it has no input");
  return tensors;
}

Value Call::floatInput(int64_t minRank, int64_t maxRank) const {
  const Value x = input();
  if (x.rank < minRank || x.rank > maxRank)
    fail(ErrorCode::Format, "it cannot take an input of rank {}", x.rank);
  return cast(x, dtype());
}

std::optional<Value> Call::maskOf(const Value& x, std::string_view keyword) const {
  const Argument given = argument(SIZE_MAX, keyword);
  const Argument& first = given.items.empty() ? given : given.items[0];
  if (first.value) return cast(*first.value, Dtype::Bool);
  return x.mask ? std::optional(Value::of(*x.mask)) : std::nullopt;
}

Value Call::cast(const Value& x, Dtype dtype) const {
  Value result = x;
  if (x.dtype != dtype) result.ref = models::cast(b, x.ref, dtype);
  result.dtype = dtype;
  return result;
}

Call::Weight Call::weight(std::string_view names, int64_t rank) {
  const Ref variable = translation_.weights.take(b, place_, weightCount_++, names);
  const TensorType type = b.storedValueOf(variable)->type();
  if (rank != kUnknown && std::ssize(type.shape) != rank) {
    fail(ErrorCode::Format, "its {} is {}, expected rank {}", textBefore(names, " "), type.text(), rank);
  }
  return {cast({variable, models::computedDtype(type.dtype)}, dtype()).ref, type.shape};
}

Call::Weight Call::statistic(std::string_view names, int64_t rank) {
  const bool wasTrainable = std::exchange(place_.isTrainable, false);
  Weight found = weight(names, rank);
  place_.isTrainable = wasTrainable;
  return found;
}

Ref Call::weightIf(const char* key, std::string_view names, int64_t rank) {
  return flag(key, true) ? weight(names, rank).ref : Ref();
}

Call Call::part(std::string_view step, std::string name) const {
  return {translation_, layer_, place_.inner(step, std::move(name)), arguments_};
}

Value Call::outputs(const Values& all) {
  laterOutputs_.insert(laterOutputs_.end(), all.begin() + 1, all.end());
  return all[0];
}

void Call::refuse(std::string_view with) const { fail(ErrorCode::Unsupported, "{} {}", kind, with); }

}  // namespace reflexarc::keras
