#include "models/tensorflow/saved_model.h"

#include <algorithm>

#include "core/error.h"
#include "io/protobuf.h"

namespace reflexarc::tensorflow {
namespace {

Port parsePort(Bytes entry) {
  const auto [key, info] = parseMapEntry(entry);
  Port port{key};
  for (ProtoReader field(info); field.next();) {
    if (field.number() == 1) port.value = field.text();
    if (field.number() == 2) port.dataType = field.integer();
    if (field.number() == 3) port.shape = parseShape(field.bytes());
  }
  return port;
}

Signature parseSignature(Bytes entry) {
  const auto [name, definition] = parseMapEntry(entry);
  Signature signature{name};
  for (ProtoReader field(definition); field.next();) {
    if (field.number() == 1) signature.inputs.push_back(parsePort(field.bytes()));
    if (field.number() == 2) signature.outputs.push_back(parsePort(field.bytes()));
  }
  return signature;
}

bool isFrozenVariable(Bytes object) {
  constexpr uint32_t kVariable = 7;
  for (ProtoReader kind(object); kind.next();) {
    if (kind.number() != kVariable) continue;
    for (ProtoReader field = kind.message(); field.next();) {
      if (field.number() == 3) return field.integer() == 0;
    }
    return true;
  }
  return false;
}

Dims frozenObjectsOf(Bytes objectGraph) {
  Dims frozen;
  int64_t count = 0;
  for (ProtoReader field(objectGraph); field.next();) {
    if (field.number() != 1) continue;
    if (isFrozenVariable(field.bytes())) frozen.push_back(count);
    ++count;
  }
  return frozen;
}

/// The text of every field `inner` in the fields `outer` of a message.
Names nestedTexts(Bytes message, uint32_t outer, uint32_t inner) {
  Names texts;
  for (ProtoReader field(message); field.next();) {
    if (field.number() != outer) continue;
    for (ProtoReader nested = field.message(); nested.next();) {
      if (nested.number() == inner) texts.push_back(nested.text());
    }
  }
  return texts;
}

/// The one that is tagged `serve` alone, else the first.
Bytes servingGraph(Bytes file) {
  Bytes chosen;
  for (ProtoReader field(file); field.next();) {
    if (field.number() != 2) continue;
    if (nestedTexts(field.bytes(), 1, 4) == Names{"serve"}) return field.bytes();
    if (chosen.empty()) chosen = field.bytes();
  }
  if (chosen.empty()) fail(ErrorCode::Format, "the SavedModel holds no graph");
  return chosen;
}

}  // namespace

SavedModel parseSavedModel(Bytes file) {
  const Bytes metaGraph = servingGraph(file);
  SavedModel model{.restoreNode = join(nestedTexts(metaGraph, 3, 3)),
                   .version = join(nestedTexts(metaGraph, 1, 5))};
  for (ProtoReader field(metaGraph); field.next();) {
    if (field.number() == 2) model.graph = parseGraphDef(field.bytes());
    if (field.number() == 5) model.signatures.push_back(parseSignature(field.bytes()));
    if (field.number() == 7) model.frozenObjects = frozenObjectsOf(field.bytes());
  }
  // The initialiser is listed among them.
  eraseIf(model.signatures,
          [](const Signature& signature) { return signature.name.starts_with("__saved_model"); });
  return model;
}

}  // namespace reflexarc::tensorflow
