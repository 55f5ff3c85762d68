#pragma once

#include "models/program/importer.h"

namespace reflexarc::models {

/// The module at the other end of a message, which has a memory of its own.
class Peer {
 public:
  virtual ~Peer() = default;
  virtual void copyFrom(uintptr_t address, void* target, size_t size) = 0;
};

/// Writes or reads one message between two modules of the same build. Each `pass` does either, so that the
/// two directions cannot disagree. A tensor's data is not in the message: the reader copies it straight from
/// the writer's memory, where it must stay until then.
class Wire {
 public:
  /// For writing.
  Wire() = default;
  /// For reading the message that lies there.
  Wire(Peer& peer, uintptr_t address, size_t size);

  const std::string& message() const { return message_; }

  template <class T>
  requires std::is_trivially_copyable_v<T>
  void pass(T& value) { passBytes(&value, sizeof value); }

  template <class T>
  void pass(Vector<T>& items) {
    size_t count = items.size();
    pass(count);
    for (size_t at = 0; at < count; ++at) pass(isReading() ? items.emplace_back() : items[at]);
  }

  void pass(std::string& text);
  void pass(Tensor& tensor);
  void pass(Json& value);
  void pass(ImportRequest& request);
  void pass(Model& model);
  void pass(StoredCheckpoint& checkpoint);

 private:
  bool isReading() const { return peer_ != nullptr; }
  void passBytes(void* data, size_t size);

  template <class... T>
  void passAll(T&... values) {
    (pass(values), ...);
  }

  void pass(ModelTensorPtr& tensor);
  void pass(ModelGraphPtr& graph);
  void pass(ModelGraph& graph);
  void pass(ModelNode& node);
  void pass(Attribute& attribute);
  void pass(PathKey& key);
  void pass(ValueInfo& value);
  void pass(ModelFunction& function);
  void pass(StatePair& pair);
  void pass(StoredTensor& entry);
  void pass(StoredNode& node);
  void pass(StoredNode::Child& child);
  void pass(StoredNode::Slot& slot);

  Peer* peer_ = nullptr;
  std::string message_;
  size_t position_ = 0;
  /// A model names each tensor in several places, and it is sent at the first.
  std::map<uint64_t, size_t> numberOfTensor_;
  Vector<ModelTensorPtr> tensors_;
};

}  // namespace reflexarc::models
