#pragma once

#include "io/protobuf.h"
#include "io/reader.h"
#include "models/onnx/proto.h"
#include "models/onnx/tensor_data.h"

namespace reflexarc::onnx {

/// A push parser for ModelProto. It enters the messages that can hold tensors, and buffers one small field
/// at a time.
class ModelParser {
 public:
  /// The declared types of inner values matter only where the model is to be cut.
  ModelParser(const ReadLimits& limits, bool keepsValueTypes);

  void feed(Bytes chunk);
  ModelProto finish();

 private:
  enum class Message : uint8_t { Model, Function, Graph, Node, Attribute, Sparse, Tensor };
  /// What becomes of the payload of the field that is being read.
  enum class Payload : uint8_t { Skip, Buffer, TensorData };

  /// A message that has been entered. `target` is its struct, which stays in place until it ends.
  struct Frame {
    Message message;
    uint64_t end;
    void* target;
  };

  bool readHeader(Bytes& chunk);
  void beginPayload(uint32_t number, bool isSized);
  bool enter(uint32_t number);
  TensorProtoPtr enterTensor(Message message);
  void enterGraph(std::shared_ptr<models::ModelGraph>& graph);
  void push(Message message, void* target);
  void readBuffered();
  void leave();
  void finishNode(models::ModelNode& node);
  void finishSparse(TensorProto& dense);

  ReadLimits limits_;
  bool keepsValueTypes_;
  ModelProto model_;
  Vector<Frame> frames_;
  uint64_t position_ = 0;
  /// The current field from its tag on, and how many of its bytes are still to come.
  std::string field_;
  uint64_t remaining_ = 0;
  Payload payload_ = Payload::Skip;

  TensorData data_;
  TensorProto sparseValues_;
  TensorProto sparseIndices_;
  uint64_t densifiedBytes_ = 0;
};

}  // namespace reflexarc::onnx
