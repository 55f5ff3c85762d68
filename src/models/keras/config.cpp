#include "models/keras/config.h"

#include "core/error.h"
#include "io/scanning.h"

namespace reflexarc::keras {
namespace {

bool isLower(char letter) { return letter >= 'a' && letter <= 'z'; }
bool isUpper(char letter) { return letter >= 'A' && letter <= 'Z'; }

}  // namespace

Dialect dialectOf(std::string_view version, const Json& model) {
  if (version.starts_with("tfjs")) return Dialect::Tfjs;
  if (version.starts_with("0.") || version.starts_with("1.")) {
    fail(ErrorCode::Unsupported, "models of Keras {} are not supported; load and save it with Keras 2",
         version);
  }
  if (!version.empty()) return version.starts_with("2.") ? Dialect::Keras2 : Dialect::Keras3;
  const Json::List layers = layersOf(model);
  return !layers.empty() && layers[0]["config"].find("batch_shape") != nullptr ? Dialect::Keras3
                                                                               : Dialect::Keras2;
}

Json withPlainLists(const Json& config) {
  if (config.is(Json::Kind::List)) {
    Json::List items;
    for (const Json& item : config.asList()) items.push_back(withPlainLists(item));
    return items;
  }
  if (!config.is(Json::Kind::Map)) return config;
  if (indexOfWord("__tuple__ TensorShape", textOf(config["class_name"])) >= 0) {
    const Json inner = config.find("items") != nullptr ? config["items"] : config["config"];
    return withPlainLists(inner.is(Json::Kind::Map) ? inner["value"] : inner);
  }
  Json::Map entries;
  for (const auto& [key, value] : config.asMap()) entries.emplace_back(key, withPlainLists(value));
  return Json::map(std::move(entries));
}

std::string snakeCase(std::string_view name) {
  std::string snake;
  for (size_t at = 0; at < name.size(); ++at) {
    const bool startsWord = at > 0 && isUpper(name[at]) &&
                            (isLower(name[at - 1]) || (at + 1 < name.size() && isLower(name[at + 1])));
    if (startsWord) snake += '_';
    snake += isUpper(name[at]) ? static_cast<char>(name[at] - 'A' + 'a') : name[at];
  }
  return snake;
}

std::string textOf(const Json& json) { return json.is(Json::Kind::String) ? json.asString() : std::string(); }

Json::List layersOf(const Json& model) {
  // Until Keras 2.2.2, a Sequential's config was the list itself.
  const Json config = model["config"];
  const Json layers = config.is(Json::Kind::List) ? config : config["layers"];
  return layers.is(Json::Kind::List) ? layers.asList() : Json::List();
}

std::string nameOf(const Json& layer) {
  return textOf(layer.find("name") != nullptr ? layer["name"] : layer["config"]["name"]);
}

bool isModel(const Json& layer) {
  return indexOfWord("Sequential Functional Model", textOf(layer["class_name"])) >= 0 &&
         !layersOf(layer).empty();
}

bool isOperation(const Json& layer) {
  const std::string module = textOf(layer["module"]);
  if (!module.empty())
    return module.starts_with("keras.src.ops") || module.starts_with("keras.src.activations");
  // An .h5 file names no modules, but every layer says whether it trains, or at least what its dtype is.
  const Json config = layer["config"];
  const bool mayHaveDtype = indexOfWord("Cast ConvertToTensor Cumsum OneHot OnesLike Prod ZerosLike",
                                        textOf(layer["class_name"])) >= 0;
  const bool isLayer =
      config.find("trainable") != nullptr || (config.find("dtype") != nullptr && !mayHaveDtype);
  const bool hasKeras3Nodes = layer["inbound_nodes"].at(0).find("args") != nullptr;
  return hasKeras3Nodes && !isLayer && !isModel(layer);
}

}  // namespace reflexarc::keras
