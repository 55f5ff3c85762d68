#include "models/onnx/parser.h"

#include <utility>

#include "core/error.h"
#include "io/bytes.h"

// Field numbers are those of onnx.proto.
namespace reflexarc::onnx {
namespace {

using Type = Attribute::Type;
constexpr int64_t kFloatDataType = 1;

template <class... Numbers>
constexpr uint32_t fieldSet(Numbers... numbers) {
  return ((1U << numbers) | ...);
}

/// For each kind of message, the fields that `readBuffered` takes.
constexpr uint32_t kBufferedFields[] = {
    fieldSet(1, 8, 14),                     // Model
    fieldSet(1, 4, 5, 6, 9, 10, 13),        // Function
    fieldSet(11, 12),                       // Graph
    fieldSet(1, 2, 3, 4, 7, 8),             // Node
    fieldSet(1, 2, 3, 4, 7, 8, 9, 20, 21),  // Attribute
    fieldSet(3),                            // Sparse
    fieldSet(1, 2, 8, 13, 14),              // Tensor
};

std::string standardDomain(std::string_view domain) { return std::string(domain == "ai.onnx" ? "" : domain); }

void readOpset(ProtoReader field, int64_t& opset) {
  bool isStandard = true;
  int64_t version = 0;
  while (field.next()) {
    if (field.number() == 1) isStandard = standardDomain(field.view()).empty();
    if (field.number() == 2) version = field.integer();
  }
  if (isStandard) opset = version;
}

/// {key, value} of a StringStringEntryProto.
Names readEntry(ProtoReader field) {
  Names entry(2);
  while (field.next()) {
    if (field.number() <= 2) entry[field.number() - 1] = field.text();
  }
  return entry;
}

void readShape(ProtoReader axes, ValueInfo& info) {
  info.hasShape = true;
  while (axes.next()) {
    if (axes.number() != 1) continue;
    info.shape.push_back(kUnknown);
    info.axisNames.emplace_back();
    checkRank(info.shape);
    for (ProtoReader field = axes.message(); field.next();) {
      // Some exporters write -1 for a dynamic axis.
      if (field.number() == 1 && field.integer() >= 0) info.shape.back() = field.integer();
      if (field.number() == 2) info.axisNames.back() = field.text();
    }
  }
}

void readType(ProtoReader type, ValueInfo& info) {
  constexpr uint32_t kDenotation = 6;
  while (type.next()) {
    if (type.number() == kDenotation) continue;
    info.dataType = type.number() == 1 ? 0 : ValueInfo::kNotATensor;
    if (type.number() != 1) continue;
    for (ProtoReader field = type.message(); field.next();) {
      if (field.number() == 1) info.dataType = field.integer();
      if (field.number() == 2) readShape(field.message(), info);
    }
  }
}

void readValueInfo(ProtoReader field, ValueInfo& info) {
  while (field.next()) {
    if (field.number() == 1) info.name = field.text();
    if (field.number() == 2) readType(field.message(), info);
  }
}

void readModelField(const ProtoReader& field, ModelProto& model) {
  if (field.number() == 1) {
    model.irVersion = field.integer();
  } else if (field.number() == 8) {
    model.importsOpsets = true;
    readOpset(field.message(), model.opset);
  } else {
    const Names entry = readEntry(field.message());
    model.metadata.set(entry[0], entry[1]);
  }
}

void readFunctionField(const ProtoReader& field, FunctionProto& function) {
  const uint32_t number = field.number();
  if (number == 1) function.signature.type = field.text();
  if (number == 4) function.body.inputs.emplace_back().name = field.text();
  if (number == 5) function.body.outputs.emplace_back().name = field.text();
  if (number == 6) function.attributeNames.push_back(field.text());
  if (number == 9) readOpset(field.message(), function.opset);
  if (number == 10) function.signature.domain = standardDomain(field.view());
  if (number == 13) function.signature.overload = field.text();
}

void readNodeField(const ProtoReader& field, NodeProto& node) {
  const uint32_t number = field.number();
  if (number == 1) node.inputs.push_back(field.text());
  if (number == 2) node.outputs.push_back(field.text());
  if (number == 3) node.name = field.text();
  if (number == 4) node.type = field.text();
  if (number == 7) node.domain = standardDomain(field.view());
  if (number == 8) node.overload = field.text();
}

void readAttributeField(const ProtoReader& field, Attribute& attribute) {
  constexpr int64_t kSparseTensor = 11;
  const uint32_t number = field.number();
  if (number == 1) attribute.name = field.text();
  if (number == 21) attribute.reference = field.text();
  if (number == 20) {
    const int64_t type = field.integer();
    const bool isRead = type >= 0 && type < static_cast<int64_t>(Type::Other);
    attribute.type = type == kSparseTensor ? Type::Tensor : isRead ? static_cast<Type>(type) : Type::Other;
  }
  if (number == 2 || number == 7) {
    for (Bytes items = field.fixedItems(4); !items.empty(); items = items.subspan(4)) {
      attribute.reals.push_back(loadAs<float>(items.data()));
    }
  }
  if (number == 3 || number == 8) field.appendIntegers(attribute.integers);
  if (number == 4 || number == 9) attribute.strings.push_back(field.text());
  // Old files leave out the type. A value's field number is one above it.
  if (attribute.type == Type::None && number >= 2 && number <= 9)
    attribute.type = static_cast<Type>(number - 1);
}

/// Writers in proto3 style leave out a zero or an empty string.
void finishAttribute(Attribute& attribute) {
  if (attribute.type == Type::Real && attribute.reals.empty()) attribute.reals.push_back(0);
  if (attribute.type == Type::Integer && attribute.integers.empty()) attribute.integers.push_back(0);
  if (attribute.type == Type::String && attribute.strings.empty()) attribute.strings.emplace_back();
  if (attribute.type == Type::None) attribute.type = attribute.graph ? Type::Graph : Type::Tensor;
}

int64_t parseByteCount(const Names& entry) {
  constexpr size_t kMaxDigits = 18;
  const std::string& digits = entry[1];
  if (digits.empty() || digits.size() > kMaxDigits || digits.find_first_not_of("0123456789") != digits.npos) {
    fail(ErrorCode::Format, "external data has the {} \"{}\"", entry[0], digits);
  }
  int64_t count = 0;
  for (const char digit : digits) count = count * 10 + (digit - '0');
  return count;
}

void readTensorField(const ProtoReader& field, TensorProto& tensor) {
  const uint32_t number = field.number();
  if (number == 1) field.appendIntegers(tensor.shape);
  if (number == 2) tensor.dataType = field.integer();
  if (number == 8) tensor.name = field.text();
  if (number == 14) tensor.isExternal = field.integer() == 1;
  if (number == 13) {
    const Names entry = readEntry(field.message());
    if (entry[0] == "location") tensor.location = entry[1];
    if (entry[0] == "offset") tensor.offset = parseByteCount(entry);
    if (entry[0] == "length") tensor.length = parseByteCount(entry);
  }
}

}  // namespace

ModelParser::ModelParser(const ReadLimits& limits) : limits_(limits) {
  frames_.push_back({Message::Model, UINT64_MAX, &model_});
}

void ModelParser::feed(Bytes chunk) {
  while (!chunk.empty()) {
    if (remaining_ == 0 && !readHeader(chunk)) return;
    const Bytes part = takeUpTo(chunk, remaining_);
    position_ += part.size();
    remaining_ -= part.size();
    if (payload_ == Payload::Buffer) field_ += asText(part);
    if (payload_ == Payload::TensorData) data_.append(part);
    if (remaining_ != 0) return;
    if (payload_ == Payload::Buffer) readBuffered();
    field_.clear();
    while (position_ == frames_.back().end) leave();
  }
}

/// Takes a tag, and the length or varint behind it. False if the chunk ends first.
bool ModelParser::readHeader(Bytes& chunk) {
  while (!chunk.empty()) {
    field_ += static_cast<char>(chunk[0]);
    chunk = chunk.subspan(1);
    ++position_;

    Bytes header = asBytes(field_);
    uint64_t tag = 0;
    uint64_t value = 0;
    if (!tryTakeVarint(header, tag)) continue;
    const Bytes varint = header;
    const auto wireType = static_cast<WireType>(tag & 7);
    const bool isFixed = wireType == WireType::Fixed32 || wireType == WireType::Fixed64;
    if (tag < 8 || tag > UINT32_MAX ||
        !(isFixed || wireType == WireType::Varint || wireType == WireType::Sized)) {
      fail(ErrorCode::Format, "not an ONNX model: byte {} starts no protobuf field",
           position_ - field_.size());
    }
    if (!isFixed && !tryTakeVarint(header, value)) continue;

    remaining_ = wireType == WireType::Sized ? value : wireType == WireType::Fixed32 ? 4 : isFixed ? 8 : 0;
    const uint64_t end = frames_.back().end;
    if (position_ > end || remaining_ > end - position_) {
      fail(ErrorCode::Format, "the field before byte {} runs past the end of its message", position_);
    }
    limits_.check(remaining_, "a part of the model");
    const auto number = static_cast<uint32_t>(tag >> 3);
    beginPayload(number, wireType == WireType::Sized);
    if (payload_ == Payload::TensorData && wireType == WireType::Varint) {
      data_.expect(number, varint.size());
      data_.append(varint);
    }
    return true;
  }
  return false;
}

void ModelParser::beginPayload(uint32_t number, bool isSized) {
  const Message message = frames_.back().message;
  payload_ = Payload::Skip;
  if (message == Message::Tensor && TensorData::isDataField(number)) {
    payload_ = Payload::TensorData;
    data_.expect(number, byteCount(Dtype::Uint8, {static_cast<int64_t>(remaining_)}));
  } else if (isSized && enter(number)) {
    remaining_ = 0;
  } else if (number < 32 && (kBufferedFields[static_cast<size_t>(message)] >> number & 1) != 0) {
    payload_ = Payload::Buffer;
  }
}

void ModelParser::push(Message message, void* target) {
  // A subgraph is three messages below its parent.
  if (frames_.size() > 3 * kMaxNesting + 5) {
    fail(ErrorCode::Limit, "subgraphs nest more than {} deep", kMaxNesting);
  }
  frames_.push_back({message, position_ + remaining_, target});
}

TensorProtoPtr ModelParser::enterTensor(Message message) {
  auto tensor = std::make_shared<TensorProto>();
  constexpr size_t kFramesAtMainAttribute = 4;
  tensor->isInMainGraph = frames_.size() <= kFramesAtMainAttribute && frames_[1].message == Message::Graph;
  model_.tensors.push_back(tensor);
  push(message, tensor.get());
  return tensor;
}

void ModelParser::enterGraph(std::shared_ptr<GraphProto>& graph) {
  if (!graph) graph = std::make_shared<GraphProto>();
  push(Message::Graph, graph.get());
}

bool ModelParser::enter(uint32_t number) {
  const size_t depth = frames_.size();
  void* target = frames_.back().target;
  switch (frames_.back().message) {
    case Message::Model:
      if (number == 7) enterGraph(model_.graph);
      if (number == 25) push(Message::Function, &model_.functions.emplace_back());
      break;
    case Message::Function: {
      auto& function = *static_cast<FunctionProto*>(target);
      if (number == 7) push(Message::Node, &function.body.nodes.emplace_back());
      if (number == 11) push(Message::Attribute, &function.signature.attributes.emplace_back());
      break;
    }
    case Message::Graph: {
      auto& graph = *static_cast<GraphProto*>(target);
      if (number == 1) push(Message::Node, &graph.nodes.emplace_back());
      if (number == 5 || number == 15) {
        graph.initializers.push_back(enterTensor(number == 5 ? Message::Tensor : Message::Sparse));
        graph.initializers.back()->role = TensorProto::Role::Initializer;
      }
      break;
    }
    case Message::Node:
      if (number == 5) push(Message::Attribute, &static_cast<NodeProto*>(target)->attributes.emplace_back());
      break;
    case Message::Attribute: {
      auto& attribute = *static_cast<Attribute*>(target);
      if (number == 5 || number == 22) {
        attribute.tensor = enterTensor(number == 5 ? Message::Tensor : Message::Sparse);
      }
      if (number == 6) enterGraph(attribute.graph);
      break;
    }
    case Message::Sparse:
      if (number <= 2) push(Message::Tensor, number == 1 ? &sparseValues_ : &sparseIndices_);
      break;
    case Message::Tensor:
      break;
  }
  return frames_.size() != depth;
}

void ModelParser::readBuffered() {
  ProtoReader field(asBytes(field_));
  field.next();
  void* target = frames_.back().target;
  switch (frames_.back().message) {
    case Message::Model:
      return readModelField(field, model_);
    case Message::Function:
      return readFunctionField(field, *static_cast<FunctionProto*>(target));
    case Message::Graph: {
      auto& graph = *static_cast<GraphProto*>(target);
      return readValueInfo(field.message(),
                           (field.number() == 11 ? graph.inputs : graph.outputs).emplace_back());
    }
    case Message::Node:
      return readNodeField(field, *static_cast<NodeProto*>(target));
    case Message::Attribute:
      return readAttributeField(field, *static_cast<Attribute*>(target));
    case Message::Sparse:
      return field.appendIntegers(static_cast<TensorProto*>(target)->shape);
    case Message::Tensor:
      return readTensorField(field, *static_cast<TensorProto*>(target));
  }
}

void ModelParser::leave() {
  const Frame frame = frames_.back();
  frames_.pop_back();
  if (frame.message == Message::Node) finishNode(*static_cast<NodeProto*>(frame.target));
  if (frame.message == Message::Attribute) finishAttribute(*static_cast<Attribute*>(frame.target));
  if (frame.message == Message::Sparse) finishSparse(*static_cast<TensorProto*>(frame.target));
  if (frame.message == Message::Tensor) data_.finish(*static_cast<TensorProto*>(frame.target));
}

/// Names a Constant's tensor after its output, so that it can become a variable.
void ModelParser::finishNode(NodeProto& node) {
  if (node.type != "Constant" || !node.domain.empty() || node.attributes.size() != 1 ||
      node.outputs.empty()) {
    return;
  }
  Attribute& value = node.attributes[0];
  if (value.name == "value_floats" && value.type == Type::Reals && value.reference.empty()) {
    value.name = "value";
    value.type = Type::Tensor;
    value.tensor = model_.tensors.emplace_back(std::make_shared<TensorProto>());
    value.tensor->dataType = kFloatDataType;
    value.tensor->shape = {static_cast<int64_t>(value.reals.size())};
    value.tensor->tensor =
        Tensor::fromReals(Dtype::Float32, value.tensor->shape, std::exchange(value.reals, {}));
  }
  if (!value.tensor) return;
  value.tensor->name = node.outputs[0];
  value.tensor->role = TensorProto::Role::Constant;
}

void ModelParser::finishSparse(TensorProto& dense) {
  const TensorProto values = std::exchange(sparseValues_, {});
  const TensorProto indices = std::exchange(sparseIndices_, {});
  if (!values.tensor || !indices.tensor) {
    fail(values.isExternal || indices.isExternal ? ErrorCode::Unsupported : ErrorCode::Format,
         "sparse tensor \"{}\" does not hold numeric values and indices", values.name);
  }
  checkRank(dense.shape);
  for (const int64_t size : dense.shape) {
    if (size < 0) fail(ErrorCode::Format, "tensor \"{}\" has a negative size", values.name);
  }
  densifiedBytes_ += byteCount(values.tensor.dtype(), dense.shape);
  limits_.check(densifiedBytes_, "the dense form of the sparse tensors");
  dense.name = values.name;
  dense.dataType = values.dataType;
  dense.tensor = densify(values.tensor, indices.tensor, dense.shape);
}

ModelProto ModelParser::finish() {
  if (frames_.size() > 1 || !field_.empty()) {
    fail(ErrorCode::Truncated, "the ONNX model is cut short after {} bytes", position_);
  }
  // Files of the first IR versions import no opset, and TensorFlow's SavedModel starts as they do.
  constexpr int64_t kFirstIrWithOpsets = 3;
  if (model_.irVersion < kFirstIrWithOpsets && !model_.graph) fail(ErrorCode::Format, "not an ONNX model");
  if (model_.irVersion >= kFirstIrWithOpsets && !(model_.graph && model_.importsOpsets)) {
    fail(ErrorCode::Truncated, "the ONNX model ends before its {}", model_.graph ? "opsets" : "graph");
  }
  if (!model_.importsOpsets) model_.opset = 1;
  return std::move(model_);
}

}  // namespace reflexarc::onnx
