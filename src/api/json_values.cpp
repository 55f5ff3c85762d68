#include "api/json_values.h"

namespace reflexarc {

Dynamic toDynamic(const Json& value) {
  switch (value.kind()) {
    case Json::Kind::Null:
      return {};
    case Json::Kind::Bool:
      return value.asBool();
    case Json::Kind::Number:
      return value.asNumber();
    case Json::Kind::String:
      return value.asString();
    case Json::Kind::List: {
      Dynamic::List items;
      for (const Json& item : value.asList()) items.push_back(toDynamic(item));
      return items;
    }
    case Json::Kind::Map:
      break;
  }
  Dynamic::Map entries;
  for (const auto& [key, item] : value.asMap()) entries.emplace_back(key, toDynamic(item));
  return Dynamic::map(std::move(entries));
}

}  // namespace reflexarc
