#include "models/add_on/wire.h"

#include <cstring>

namespace reflexarc::models {
namespace {

[[noreturn]] void failGarbled() { fail(ErrorCode::Format, "the add-on is not of this version of reflexarc"); }

}  // namespace

Wire::Wire(Peer& peer, uintptr_t address, size_t size) : peer_(&peer), message_(size, '\0') {
  peer.copyFrom(address, message_.data(), size);
}

void Wire::passBytes(void* data, size_t size) {
  if (!isReading()) {
    message_.append(static_cast<const char*>(data), size);
    return;
  }
  if (size > message_.size() - position_) failGarbled();
  std::memcpy(data, message_.data() + position_, size);
  position_ += size;
}

void Wire::pass(std::string& text) {
  size_t size = text.size();
  pass(size);
  if (isReading() && size > message_.size()) failGarbled();
  text.resize(size);
  passBytes(text.data(), size);
}

void Wire::pass(Tensor& tensor) {
  auto address = reinterpret_cast<uintptr_t>(tensor.data());
  TensorType type = tensor.type();
  passAll(address, type.dtype, type.shape);
  if (!isReading() || address == 0) return;
  tensor = Tensor(type.dtype, type.shape);
  peer_->copyFrom(address, tensor.data(), tensor.byteCount());
  if (type.dtype != Dtype::Bool) return;
  // Kernels count on a bool being 0 or 1.
  for (uint8_t& byte : std::span(tensor.data(), tensor.size())) byte = byte != 0 ? 1 : 0;
}

void Wire::pass(Json& value) {
  using Kind = Json::Kind;
  Kind kind = value.kind();
  double number = kind == Kind::Number ? value.asNumber() : kind == Kind::Bool && value.asBool() ? 1 : 0;
  Names texts;
  Json::List items = kind == Kind::List ? value.asList() : Json::List();
  if (kind == Kind::String) texts.push_back(value.asString());
  for (size_t at = 0; kind == Kind::Map && at < value.asMap().size(); ++at) {
    texts.push_back(value.asMap()[at].first);
    items.push_back(value.asMap()[at].second);
  }
  passAll(kind, number, texts, items);
  if (!isReading()) return;
  Json::Map entries;
  for (size_t at = 0; at < texts.size() && at < items.size(); ++at)
    entries.emplace_back(texts[at], items[at]);
  if (kind == Kind::Null) value = {};
  if (kind == Kind::Bool) value = number != 0;
  if (kind == Kind::Number) value = number;
  if (kind == Kind::String) value = join(texts);
  if (kind == Kind::List) value = std::move(items);
  if (kind == Kind::Map) value = Json::map(std::move(entries));
}

void Wire::pass(ModelTensorPtr& tensor) {
  // From 1; 0 is null.
  size_t number = 0;
  if (tensor) {
    size_t& known = numberOfTensor_[reinterpret_cast<uintptr_t>(tensor.get())];
    if (known == 0) known = tensors_.size() + 1;
    number = known;
  }
  pass(number);
  if (number == 0) return;
  if (number <= tensors_.size()) {
    tensor = tensors_[number - 1];
    return;
  }
  if (isReading()) tensor = std::make_shared<ModelTensor>();
  tensors_.push_back(tensor);
  passAll(tensor->name, tensor->key, tensor->otherKeys, tensor->role, tensor->dataType, tensor->tensor);
}

void Wire::pass(ModelGraphPtr& graph) {
  bool isThere = graph != nullptr;
  pass(isThere);
  if (isThere && isReading()) graph = std::make_shared<ModelGraph>();
  if (isThere) pass(*graph);
}

void Wire::pass(ModelGraph& graph) { passAll(graph.nodes, graph.initializers, graph.inputs, graph.outputs); }

void Wire::pass(ModelNode& node) {
  passAll(node.name, node.type, node.domain, node.overload, node.opset, node.isBuilt, node.inputs,
          node.outputs, node.attributes);
}

void Wire::pass(Attribute& attribute) {
  passAll(attribute.name, attribute.type, attribute.integers, attribute.reals, attribute.strings,
          attribute.tensor, attribute.graph, attribute.reference, attribute.source);
}

void Wire::pass(PathKey& key) { passAll(key.key, key.index); }

void Wire::pass(ValueInfo& value) {
  passAll(value.dataType, value.hasShape, value.shape, value.axisNames, value.name, value.path, value.sampled,
          value.distribution);
}

void Wire::pass(ModelFunction& function) {
  passAll(function.signature, function.attributeNames, function.body);
}

void Wire::pass(StatePair& pair) { passAll(pair.input, pair.output, pair.initial, pair.isSizedByNext); }

void Wire::pass(Model& model) {
  passAll(model.name, model.hasBatchAxis, model.isCut, model.opset, model.graph, model.functions,
          model.weights, model.states, model.cutPoints, model.metadata, model.unsupported);
}

void Wire::pass(ImportRequest& request) {
  passAll(request.fileName, request.isForWeights, request.signature, request.inputs, request.outputs,
          request.inputSpec);
}

void Wire::pass(StoredTensor& entry) {
  passAll(entry.key, entry.path, entry.type.dtype, entry.type.shape, entry.tensor, entry.strings,
          entry.isBookkeeping, entry.unsupported);
}

void Wire::pass(StoredNode& node) { passAll(node.children, node.variableKey, node.slots); }
void Wire::pass(StoredNode::Child& child) { passAll(child.name, child.node); }
void Wire::pass(StoredNode::Slot& slot) { passAll(slot.variable, slot.name, slot.node); }

void Wire::pass(StoredCheckpoint& checkpoint) {
  passAll(checkpoint.tensors, checkpoint.objectGraph, checkpoint.metadata);
}

}  // namespace reflexarc::models
