#include "models/onnx/parser.h"

#include <utility>

#include "core/error.h"
#include "io/bytes.h"

namespace reflexarc::onnx {
namespace {

using namespace fields;
using models::Attribute;
using models::DataType;
using models::ModelFunction;
using models::ModelGraph;
using models::ModelNode;
using models::Names;
using models::ValueInfo;
using Type = Attribute::Type;

template <class... Numbers>
constexpr uint32_t fieldSet(Numbers... numbers) {
  return ((1U << numbers) | ...);
}

/// For each kind of message, the fields that `readBuffered` takes.
constexpr uint32_t kBufferedFields[] = {
    fieldSet(model::kIrVersion, model::kOpsetImport, model::kMetadata),
    fieldSet(function::kName, function::kInput, function::kOutput, function::kAttributeName,
             function::kOpsetImport, function::kDomain, function::kOverload),
    fieldSet(graph::kInput, graph::kOutput, graph::kValueInfo),
    fieldSet(node::kInput, node::kOutput, node::kName, node::kType, node::kDomain, node::kOverload),
    fieldSet(attribute::kName, attribute::kReal, attribute::kInteger, attribute::kString, attribute::kReals,
             attribute::kIntegers, attribute::kStrings, attribute::kType, attribute::kReference),
    fieldSet(sparse::kShape),
    fieldSet(tensor::kShape, tensor::kDataType, tensor::kName, tensor::kExternalData, tensor::kLocation),
};

std::string standardDomain(std::string_view domain) { return std::string(domain == "ai.onnx" ? "" : domain); }

void readOpset(ProtoReader field, int64_t& standardOpset) {
  bool isStandard = true;
  int64_t version = 0;
  while (field.next()) {
    if (field.number() == opset::kDomain) isStandard = standardDomain(field.view()).empty();
    if (field.number() == opset::kVersion) version = field.integer();
  }
  if (isStandard) standardOpset = version;
}

/// {key, value} of a StringStringEntryProto.
Names readEntry(ProtoReader field) {
  Names texts(2);
  while (field.next()) {
    if (field.number() == entry::kKey) texts[0] = field.text();
    if (field.number() == entry::kValue) texts[1] = field.text();
  }
  return texts;
}

void readShape(ProtoReader axes, ValueInfo& info) {
  info.hasShape = true;
  while (axes.next()) {
    if (axes.number() != shape::kAxis) continue;
    info.shape.push_back(kUnknown);
    info.axisNames.emplace_back();
    checkRank(info.shape);
    for (ProtoReader field = axes.message(); field.next();) {
      // Some exporters write -1 for a dynamic axis.
      if (field.number() == axis::kSize && field.integer() >= 0) info.shape.back() = field.integer();
      if (field.number() == axis::kName) info.axisNames.back() = field.text();
    }
  }
}

void readType(ProtoReader kind, ValueInfo& info) {
  while (kind.next()) {
    if (kind.number() == type::kDenotation) continue;
    info.dataType = kind.number() == type::kTensor ? DataType::Undefined : DataType::NotATensor;
    if (kind.number() != type::kTensor) continue;
    for (ProtoReader field = kind.message(); field.next();) {
      if (field.number() == tensor_type::kElementType) info.dataType = models::toDataType(field.integer());
      if (field.number() == tensor_type::kShape) readShape(field.message(), info);
    }
  }
}

void readValueInfo(ProtoReader field, ValueInfo& info) {
  while (field.next()) {
    if (field.number() == value::kName) info.name = field.text();
    if (field.number() == value::kType) readType(field.message(), info);
  }
}

void readModelField(const ProtoReader& field, ModelProto& target) {
  if (field.number() == model::kIrVersion) {
    target.irVersion = field.integer();
  } else if (field.number() == model::kOpsetImport) {
    target.importsOpsets = true;
    readOpset(field.message(), target.opset);
  } else {
    const Names texts = readEntry(field.message());
    target.properties.emplace_back(texts[0], texts[1]);
  }
}

void readFunctionField(const ProtoReader& field, ModelFunction& target) {
  const uint32_t number = field.number();
  if (number == function::kName) target.signature.type = field.text();
  if (number == function::kInput) target.body.inputs.emplace_back().name = field.text();
  if (number == function::kOutput) target.body.outputs.emplace_back().name = field.text();
  if (number == function::kAttributeName) target.attributeNames.push_back(field.text());
  if (number == function::kOpsetImport) readOpset(field.message(), target.signature.opset);
  if (number == function::kDomain) target.signature.domain = standardDomain(field.view());
  if (number == function::kOverload) target.signature.overload = field.text();
}

void readNodeField(const ProtoReader& field, ModelNode& target) {
  const uint32_t number = field.number();
  if (number == node::kInput) target.inputs.push_back(field.text());
  if (number == node::kOutput) target.outputs.push_back(field.text());
  if (number == node::kName) target.name = field.text();
  if (number == node::kType) target.type = field.text();
  if (number == node::kDomain) target.domain = standardDomain(field.view());
  if (number == node::kOverload) target.overload = field.text();
}

void readAttributeField(const ProtoReader& field, Attribute& target) {
  using namespace attribute;
  constexpr int64_t kSparseTensorType = 11;
  const uint32_t number = field.number();
  if (number == kName) target.name = field.text();
  if (number == kReference) target.reference = field.text();
  if (number == kType) {
    const int64_t stated = field.integer();
    const bool isRead = stated >= 0 && stated < static_cast<int64_t>(Type::Other);
    target.type = stated == kSparseTensorType ? Type::Tensor
                  : isRead                    ? static_cast<Type>(stated)
                                              : Type::Other;
  }
  Type implied = Type::None;
  if (number == kReal || number == kReals) {
    for (Bytes items = field.fixedItems(4); !items.empty(); items = items.subspan(4)) {
      target.reals.push_back(loadAs<float>(items.data()));
    }
    implied = number == kReal ? Type::Real : Type::Reals;
  } else if (number == kInteger || number == kIntegers) {
    field.appendIntegers(target.integers);
    implied = number == kInteger ? Type::Integer : Type::Integers;
  } else if (number == kString || number == kStrings) {
    target.strings.push_back(field.text());
    implied = number == kString ? Type::String : Type::Strings;
  }
  // Old files leave out the type.
  if (target.type == Type::None) target.type = implied;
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

void readTensorField(const ProtoReader& field, TensorProto& target) {
  constexpr int64_t kExternalLocation = 1;
  const uint32_t number = field.number();
  if (number == tensor::kShape) field.appendIntegers(target.shape);
  if (number == tensor::kDataType) target.dataType = models::toDataType(field.integer());
  if (number == tensor::kName) target.name = field.text();
  if (number == tensor::kLocation) target.isExternal = field.integer() == kExternalLocation;
  if (number == tensor::kExternalData) {
    const Names texts = readEntry(field.message());
    if (texts[0] == "location") target.location = texts[1];
    if (texts[0] == "offset") target.offset = parseByteCount(texts);
    if (texts[0] == "length") target.length = parseByteCount(texts);
  }
}

}  // namespace

ModelParser::ModelParser(const ReadLimits& limits, bool keepsValueTypes)
    : limits_(limits), keepsValueTypes_(keepsValueTypes) {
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

void ModelParser::enterGraph(std::shared_ptr<ModelGraph>& graph) {
  if (!graph) graph = std::make_shared<ModelGraph>();
  push(Message::Graph, graph.get());
}

bool ModelParser::enter(uint32_t number) {
  const size_t depth = frames_.size();
  void* target = frames_.back().target;
  switch (frames_.back().message) {
    case Message::Model:
      if (number == model::kGraph) enterGraph(model_.graph);
      if (number == model::kFunction) push(Message::Function, &model_.functions.emplace_back());
      break;
    case Message::Function: {
      auto& parent = *static_cast<ModelFunction*>(target);
      if (number == function::kNode) push(Message::Node, &parent.body.nodes.emplace_back());
      if (number == function::kAttribute)
        push(Message::Attribute, &parent.signature.attributes.emplace_back());
      break;
    }
    case Message::Graph: {
      auto& parent = *static_cast<ModelGraph*>(target);
      if (number == graph::kNode) push(Message::Node, &parent.nodes.emplace_back());
      if (number == graph::kInitializer || number == graph::kSparseInitializer) {
        parent.initializers.push_back(
            enterTensor(number == graph::kInitializer ? Message::Tensor : Message::Sparse));
        model_.tensors.back()->place = TensorProto::Place::Initializer;
      }
      break;
    }
    case Message::Node:
      if (number == node::kAttribute)
        push(Message::Attribute, &static_cast<ModelNode*>(target)->attributes.emplace_back());
      break;
    case Message::Attribute: {
      auto& parent = *static_cast<Attribute*>(target);
      if (number == attribute::kTensor || number == attribute::kSparseTensor) {
        parent.tensor = enterTensor(number == attribute::kTensor ? Message::Tensor : Message::Sparse);
      }
      if (number == attribute::kGraph) enterGraph(parent.graph);
      break;
    }
    case Message::Sparse:
      if (number == sparse::kValues) push(Message::Tensor, &sparseValues_);
      if (number == sparse::kIndices) push(Message::Tensor, &sparseIndices_);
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
      return readFunctionField(field, *static_cast<ModelFunction*>(target));
    case Message::Graph: {
      auto& parent = *static_cast<ModelGraph*>(target);
      const uint32_t number = field.number();
      if (number == graph::kValueInfo && (!keepsValueTypes_ || target != model_.graph.get())) return;
      auto& values = number == graph::kInput    ? parent.inputs
                     : number == graph::kOutput ? parent.outputs
                                                : model_.cutPoints;
      return readValueInfo(field.message(), values.emplace_back());
    }
    case Message::Node:
      return readNodeField(field, *static_cast<ModelNode*>(target));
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
  if (frame.message == Message::Node) finishNode(*static_cast<ModelNode*>(frame.target));
  if (frame.message == Message::Attribute) finishAttribute(*static_cast<Attribute*>(frame.target));
  if (frame.message == Message::Sparse) finishSparse(*static_cast<TensorProto*>(frame.target));
  if (frame.message == Message::Tensor) data_.finish(*static_cast<TensorProto*>(frame.target));
}

/// Names a Constant's tensor after its output, so that it can become a variable.
void ModelParser::finishNode(ModelNode& node) {
  if (node.type != "Constant" || !node.domain.empty() || node.attributes.size() != 1 ||
      node.outputs.empty()) {
    return;
  }
  Attribute& value = node.attributes[0];
  if (value.name == "value_floats" && value.type == Type::Reals && value.reference.empty()) {
    value.name = "value";
    value.type = Type::Tensor;
    value.tensor = model_.tensors.emplace_back(std::make_shared<TensorProto>());
    value.tensor->dataType = DataType::Float32;
    const Shape length = {std::ssize(value.reals)};
    value.tensor->tensor = Tensor::fromReals(Dtype::Float32, length, std::exchange(value.reals, {}));
  }
  if (!value.tensor) return;
  value.tensor->name = node.outputs[0];
  static_cast<TensorProto&>(*value.tensor).place = TensorProto::Place::Constant;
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
