#include "models/keras/nodes.h"

#include <map>

namespace reflexarc::keras {
namespace {

constexpr std::string_view kConstantMark = "_CONSTANT_VALUE";

/// `[layer, call, output]` or `["_CONSTANT_VALUE", -1, value]`. Keras 2 appends the call's keywords.
bool isTriple(const Json& json) {
  return json.is(Json::Kind::List) && json.asList().size() >= 3 && json.at(0).is(Json::Kind::String) &&
         json.at(1).is(Json::Kind::Number);
}

bool isConstant(const Json& json) { return isTriple(json) && json.at(0).asString() == kConstantMark; }

std::optional<Reference> asReference(const Json& json) {
  const bool isDeclared = textOf(json["class_name"]) == "__keras_tensor__";
  const Json triple = isDeclared ? json["config"]["keras_history"] : json;
  if (!isTriple(triple) || isConstant(triple)) return std::nullopt;
  return Reference{triple.at(0).asString(), triple.at(1).asInteger(), triple.at(2).asInteger(),
                   json["config"]};
}

Json::Map membersOf(const Json& nest) {
  Json::Map members;
  if (nest.is(Json::Kind::List) && !isTriple(nest)) {
    for (const Json& item : nest.asList()) members.emplace_back("", item);
  } else if (nest.is(Json::Kind::Map)) {
    std::map<std::string, Json> sorted;
    for (const auto& [key, member] : nest.asMap()) sorted.emplace(key, member);
    for (const auto& [key, member] : sorted) members.emplace_back(key, member);
  }
  return members;
}

Json keywordsIn(const Json& nest) {
  if (isTriple(nest)) return nest.at(3);
  const Json::Map members = membersOf(nest);
  return members.empty() ? Json() : keywordsIn(members[0].second);
}

Argument resolve(const Json& written, const std::function<Value(const Reference&)>& valueOf) {
  if (const std::optional<Reference> reference = asReference(written)) return {.value = valueOf(*reference)};
  if (isConstant(written)) return resolve(written.at(2), valueOf);
  Argument argument{written};
  for (const auto& [key, member] : membersOf(written)) {
    argument.items.push_back(resolve(member, valueOf));
    argument.items.back().key = key;
  }
  return argument;
}

}  // namespace

Vector<Reference> referencesIn(const Json& nest) {
  if (std::optional<Reference> reference = asReference(nest)) return {std::move(*reference)};
  if (isConstant(nest)) return referencesIn(nest.at(2));
  Vector<Reference> all;
  for (const Json::Entry& member : membersOf(nest)) {
    for (Reference& reference : referencesIn(member.second)) all.push_back(std::move(reference));
  }
  return all;
}

Node::Node(const Json& written) {
  const bool isKeras3 = written.find("args") != nullptr;
  positional_ = isKeras3 ? written["args"] : Json(Json::List{written});
  named_ = isKeras3 ? written["kwargs"] : keywordsIn(written);
}

Vector<Reference> Node::references() const { return referencesIn(Json::List{positional_, named_}); }

Arguments Node::arguments(const std::function<Value(const Reference&)>& valueOf) const {
  return {resolve(positional_, valueOf).items, resolve(named_, valueOf).items};
}

}  // namespace reflexarc::keras
