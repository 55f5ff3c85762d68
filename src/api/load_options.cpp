#include "api/load_options.h"

namespace reflexarc {
namespace {

using Kind = Dynamic::Kind;

/// One name, or a list of them.
models::Names namesFrom(const Dynamic& value) {
  if (value.isNull()) return {};
  return value.is(Kind::String) ? models::Names{value.asString()} : value.asStrings();
}

bool isSpec(const Dynamic& value) {
  const Dynamic shape = value["shape"];
  const Dynamic dtype = value["dtype"];
  return dtype.is(Kind::String) || (shape.is(Kind::List) && !shape.at(0).is(Kind::Map));
}

void addSpecs(const Dynamic& value, models::Path& path, Vector<models::ValueInfo>& specs) {
  if (value.isNull()) return;
  if (value.is(Kind::Map) && isSpec(value)) {
    models::ValueInfo& spec = specs.emplace_back();
    spec.path = path;
    spec.hasShape = !value["shape"].isNull();
    if (spec.hasShape) spec.shape = value["shape"].asShape();
    if (!value["dtype"].isNull()) spec.dataType = models::dataTypeOf(value["dtype"].asDtype());
    return;
  }
  if (!value.is(Kind::Map) && !value.is(Kind::List)) {
    fail(ErrorCode::Structure, "inputSpec: expected { shape, dtype } under each input's name, got {}",
         value.describe());
  }
  const bool isList = value.is(Kind::List);
  for (size_t at = 0; at < (isList ? value.asList().size() : value.asMap().size()); ++at) {
    path.push_back(isList ? models::PathKey(at) : value.asMap()[at].first);
    addSpecs(isList ? value.asList()[at] : value.asMap()[at].second, path, specs);
    path.pop_back();
  }
}

void readState(const Dynamic& given, models::StateRequest& state) {
  state.isAutomatic = given.is(Kind::String) && given.asString() == "auto";
  if (state.isAutomatic || given.isNull()) return;
  for (const auto& [input, output] : given.asMap()) {
    if (output.isNull()) continue;
    state.inputs.push_back(input);
    state.outputs.push_back(output.asString());
  }
}

}  // namespace

void readLoadOptions(const Dynamic& given, DownloadOptions& options) {
  if (given.isNull()) return;
  for (const auto& [name, value] : given.asMap()) {
    if (!value.isNull()) options.givenOptions.push_back(name);
  }
  models::ImportRequest& request = options.request;
  request.signature = given["signature"].stringOr("");
  request.inputs = namesFrom(given["inputs"]);
  request.outputs = namesFrom(given["outputs"]);
  request.channelsFirst = given["channelsFirst"].boolOr(false);
  models::Path path;
  addSpecs(given["inputSpec"], path, request.inputSpec);
  readState(given["state"], options.state);
}

}  // namespace reflexarc
