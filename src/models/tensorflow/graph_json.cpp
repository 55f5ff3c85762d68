#include "models/tensorflow/graph_json.h"

#include <algorithm>
#include <cmath>

#include "io/scanning.h"

namespace reflexarc::tensorflow {
namespace {

const Json::List& itemsOf(const Json& list) {
  static const Json::List none;
  return list.isNull() ? none : list.asList();
}

/// Protobuf's JSON puts 64-bit integers in strings.
int64_t integerOf(const Json& value) {
  if (!value.is(Json::Kind::String)) return value.integerOr(0);
  std::string_view digits = value.asString();
  return takePrefix(digits, "-") ? -takeDigits(digits) : takeDigits(digits);
}

double realOf(const Json& value) {
  if (!value.is(Json::Kind::String)) return value.asNumber();
  return value.asString() == "Infinity" ? INFINITY : value.asString() == "-Infinity" ? -INFINITY : NAN;
}

/// Base64, or in old files an array of bytes.
std::string textOf(const Json& value) {
  if (value.is(Json::Kind::String)) return decodeBase64(value.asString());
  const Dims bytes = value.asDims();
  return {bytes.begin(), bytes.end()};
}

int64_t dataTypeFrom(const Json& value) {
  constexpr std::string_view kNames =
      "DT_INVALID DT_FLOAT DT_DOUBLE DT_INT32 DT_UINT8 DT_INT16 DT_INT8 DT_STRING DT_COMPLEX64 DT_INT64 "
      "DT_BOOL "
      "DT_QINT8 DT_QUINT8 DT_QINT32 DT_BFLOAT16 DT_QINT16 DT_QUINT16 DT_UINT16 DT_COMPLEX128 DT_HALF "
      "DT_RESOURCE DT_VARIANT DT_UINT32 DT_UINT64";
  const int64_t dataType =
      value.is(Json::Kind::String) ? indexOfWord(kNames, value.asString()) : value.asInteger();
  const std::optional<Dtype> dtype = storedDtype(dataType);
  if (!dtype || isComplex(dataType) || *dtype == Dtype::Bool) return dataType;
  return isFloat(*dtype) ? kFloat : kInt32;
}

void addItem(std::string_view kind, const Json& item, AttrValue& value) {
  if (kind == "s") value.strings.push_back(textOf(item));
  if (kind == "i") value.integers.push_back(integerOf(item));
  if (kind == "f") value.reals.push_back(static_cast<float>(realOf(item)));
  if (kind == "b") value.integers.push_back(item.asBool() ? 1 : 0);
  if (kind == "type") value.integers.push_back(dataTypeFrom(item));
  if (kind == "shape" && !value.shape) value.shape = shapeFromJson(item);
  if (kind == "func") value.strings.push_back(item["name"].asString());
}

AttrValue attributeOf(const Json& json) {
  AttrValue value;
  for (const auto& [kind, item] : json.asMap()) {
    if (kind != "list") {
      addItem(kind, item, value);
      continue;
    }
    for (const auto& [listedKind, items] : item.asMap()) {
      for (const Json& listed : itemsOf(items)) addItem(listedKind, listed, value);
    }
  }
  return value;
}

Vector<NodeDef> nodesOf(const Json& list) {
  Vector<NodeDef> nodes;
  for (const Json& json : itemsOf(list)) {
    NodeDef& node = nodes.emplace_back(NodeDef{json["name"].asString(), json["op"].asString()});
    for (const Json& input : itemsOf(json["input"])) node.inputs.push_back(input.asString());
    const Json attributes = json["attr"];
    if (attributes.isNull()) continue;
    for (const auto& [name, value] : attributes.asMap()) node.attributes[name] = attributeOf(value);
  }
  return nodes;
}

}  // namespace

std::optional<Shape> shapeFromJson(const Json& value) {
  if (value["unknownRank"].boolOr(false)) return std::nullopt;
  Shape shape;
  for (const Json& axis : itemsOf(value["dim"])) shape.push_back(std::max(integerOf(axis["size"]), kUnknown));
  return shape;
}

GraphDef graphFromJson(const Json& topology) {
  GraphDef graph{.indexDtype = Dtype::Int32};
  graph.main.nodes = nodesOf(topology["node"]);
  for (const Json& json : itemsOf(topology["library"]["function"])) {
    const Json signature = json["signature"];
    FunctionDef function{.nodes = nodesOf(json["nodeDef"])};
    for (const Json& argument : itemsOf(signature["inputArg"])) {
      function.arguments.push_back(argument["name"].asString());
    }
    for (const Json& result : itemsOf(signature["outputArg"])) {
      function.results.push_back(json["ret"][result["name"].asString().c_str()].asString());
    }
    graph.functions[signature["name"].asString()] = std::move(function);
  }
  return graph;
}

}  // namespace reflexarc::tensorflow
