#include "models/tensorflow/graph_def.h"

#include <algorithm>

#include "checkpoint/formats/tensorflow_records.h"
#include "core/error.h"
#include "io/bytes.h"
#include "io/protobuf.h"

namespace reflexarc::tensorflow {
namespace {

/// TensorFlow 1 adds this to the DataType of a reference to a variable.
constexpr int64_t kReferenceOffset = 100;

std::string firstText(Bytes message) {
  for (ProtoReader field(message); field.next();) {
    if (field.number() == 1) return field.text();
  }
  return {};
}

/// AttrValue and its ListValue number their fields alike, but for the functions.
void parseAttrValue(Bytes message, bool isList, AttrValue& value) {
  for (ProtoReader field(message); field.next();) {
    const uint32_t number = field.number();
    if (number == 1 && !isList) parseAttrValue(field.bytes(), true, value);
    if (number == 2) value.strings.push_back(field.text());
    if (number == 3 || number == 5 || number == 6) field.appendIntegers(value.integers);
    if (number == 7 && !value.shape) value.shape = parseShape(field.bytes());
    if (number == 8) value.tensorProto = field.bytes();
    if (number == (isList ? 9 : 10)) value.strings.push_back(firstText(field.bytes()));
    if (number != 4) continue;
    const Bytes reals = field.fixedItems(sizeof(float));
    for (size_t at = 0; at < reals.size(); at += sizeof(float))
      value.reals.push_back(loadAs<float>(&reals[at]));
  }
}

void parseFunction(Bytes message, GraphDef& graph) {
  FunctionDef function;
  std::string name;
  std::map<std::string, std::string> returned;
  for (ProtoReader field(message); field.next();) {
    if (field.number() == 3) function.nodes.push_back(parseNodeDef(field.bytes()));
    if (field.number() == 4) {
      const auto [result, value] = parseMapEntry(field.bytes());
      returned[result] = asText(value);
    }
    if (field.number() != 1) continue;
    for (ProtoReader signature = field.message(); signature.next();) {
      if (signature.number() == 1) name = signature.text();
      if (signature.number() == 2) function.arguments.push_back(firstText(signature.bytes()));
      if (signature.number() == 3) function.results.push_back(firstText(signature.bytes()));
    }
  }
  for (std::string& result : function.results) result = returned[result];
  graph.functions[name] = std::move(function);
}

/// The values of a TensorProto that lists them one by one, as stored.
std::string listedValues(Bytes message, size_t width) {
  enum Field : uint8_t { kFloats = 5, kDoubles, kInts, kComplexes = 9, kLongs, kBools, kDoubleComplexes };
  constexpr uint32_t kHalves = 13;
  constexpr uint32_t kUnsignedInts = 16;
  constexpr uint32_t kUnsignedLongs = 17;
  std::string values;
  for (ProtoReader field(message); field.next();) {
    switch (field.number()) {
      case kFloats:
      case kComplexes:
        values += asText(field.fixedItems(sizeof(float)));
        break;
      case kDoubles:
      case kDoubleComplexes:
        values += asText(field.fixedItems(sizeof(double)));
        break;
      case kInts:
      case kLongs:
      case kBools:
      case kHalves:
      case kUnsignedInts:
      case kUnsignedLongs: {
        Dims integers;
        field.appendIntegers(integers);
        for (const int64_t integer : integers) putLittleEndian(values, integer, width);
      }
    }
  }
  return values;
}

}  // namespace

std::optional<Dtype> storedDtype(int64_t dataType) {
  if (dataType > kReferenceOffset) dataType -= kReferenceOffset;
  if (isComplex(dataType)) return dataType == kComplex64 ? Dtype::Float32 : Dtype::Float64;
  const auto* code = std::find(std::begin(kTensorFlowDtypes), std::end(kTensorFlowDtypes), dataType);
  if (code == std::end(kTensorFlowDtypes) || dataType == kString) return std::nullopt;
  return static_cast<Dtype>(code - kTensorFlowDtypes);
}

int64_t dataTypeOf(Dtype dtype) { return kTensorFlowDtypes[static_cast<size_t>(dtype)]; }

std::string dataTypeName(int64_t dataType) {
  if (isComplex(dataType)) return "complex";
  if (dataType == kString) return "string";
  const auto dtype = storedDtype(dataType);
  return dtype ? dtypeName(*dtype) : format("DataType {}", dataType);
}

const AttrValue& NodeDef::operator[](std::string_view attribute) const {
  static const AttrValue absent;
  const auto found = attributes.find(attribute);
  return found != attributes.end() ? found->second : absent;
}

int64_t NodeDef::integer(std::string_view attribute, int64_t fallback) const {
  const Dims& values = (*this)[attribute].integers;
  return values.empty() ? fallback : values[0];
}

bool NodeDef::flag(std::string_view attribute, bool fallback) const {
  return integer(attribute, fallback ? 1 : 0) != 0;
}

double NodeDef::real(std::string_view attribute, double fallback) const {
  const Vector<double>& values = (*this)[attribute].reals;
  return values.empty() ? fallback : values[0];
}

std::string_view NodeDef::text(std::string_view attribute, std::string_view fallback) const {
  const Names& values = (*this)[attribute].strings;
  return values.empty() ? fallback : values[0];
}

void expectWholeMessage(Bytes file) {
  while (!file.empty()) {
    uint64_t tag = 0;
    uint64_t value = 0;
    bool isWhole = tryTakeVarint(file, tag) && tryTakeVarint(file, value);
    // The outermost messages have no fields of a fixed width.
    if (isWhole && static_cast<WireType>(tag & 7) != WireType::Varint) {
      if (static_cast<WireType>(tag & 7) != WireType::Sized)
        fail(ErrorCode::Format, "it is not a protobuf file");
      isWhole = takeUpTo(file, value).size() == value;
    }
    if (!isWhole) fail(ErrorCode::Truncated, "the file is cut short inside the graph");
  }
}

std::pair<std::string, Bytes> parseMapEntry(Bytes message) {
  std::pair<std::string, Bytes> entry;
  for (ProtoReader field(message); field.next();) {
    if (field.number() == 1) entry.first = field.text();
    if (field.number() == 2) entry.second = field.bytes();
  }
  return entry;
}

std::optional<Shape> parseShape(Bytes message) {
  Shape shape;
  for (ProtoReader field(message); field.next();) {
    if (field.number() == 3 && field.integer() != 0) return std::nullopt;
    if (field.number() != 2) continue;
    int64_t& size = shape.emplace_back();
    for (ProtoReader axis = field.message(); axis.next();) {
      if (axis.number() == 1) size = std::max(axis.integer(), kUnknown);
    }
  }
  return shape;
}

NodeDef parseNodeDef(Bytes message) {
  NodeDef node;
  for (ProtoReader field(message); field.next();) {
    if (field.number() == 1) node.name = field.text();
    if (field.number() == 2) node.op = field.text();
    if (field.number() == 3) node.inputs.push_back(field.text());
    if (field.number() != 5) continue;
    const auto [name, value] = parseMapEntry(field.bytes());
    // The others with an underscore are notes for TensorFlow's own optimisers.
    if (!name.starts_with('_') || name == "_output_shapes")
      parseAttrValue(value, false, node.attributes[name]);
  }
  return node;
}

GraphDef parseGraphDef(Bytes message) {
  GraphDef graph;
  int64_t producer = 0;
  for (ProtoReader field(message); field.next();) {
    if (field.number() == 1) graph.main.nodes.push_back(parseNodeDef(field.bytes()));
    if (field.number() != 2 && field.number() != 4) continue;
    for (ProtoReader inner = field.message(); inner.next();) {
      if (inner.number() == 1 && field.number() == 2) parseFunction(inner.bytes(), graph);
      if (inner.number() == 1 && field.number() == 4) producer = inner.integer();
    }
  }
  // Until this version a placeholder of unknown rank was written as a scalar. Freezing drops the version, so
  // a file with none tells nothing.
  constexpr int64_t kScalarPlaceholders = 22;
  for (NodeDef& node : graph.main.nodes) {
    if (node.op == "Placeholder" && producer < kScalarPlaceholders && node["shape"].shape == Shape{}) {
      node.attributes.erase("shape");
    }
  }
  return graph;
}

TensorProto parseTensor(Bytes message, int64_t maxBytes) {
  TensorProto proto;
  Shape shape;
  Bytes content;
  for (ProtoReader field(message); field.next();) {
    if (field.number() == 1) proto.dataType = field.integer();
    if (field.number() == 2) shape = parseShape(field.bytes()).value_or(Shape{kUnknown});
    if (field.number() == 4) content = field.bytes();
    if (field.number() == 8) proto.strings.push_back(field.text());
  }
  const std::optional<Dtype> dtype = storedDtype(proto.dataType);
  if (!dtype) return proto;
  if (!isKnown(shape)) fail(ErrorCode::Format, "a constant has the shape {}", shape);
  if (isComplex(proto.dataType)) shape.push_back(2);
  checkRank(shape);
  const size_t bytes = byteCount(*dtype, shape);
  if (static_cast<int64_t>(bytes) > maxBytes) {
    fail(ErrorCode::Limit, "a constant of {} bytes takes the model past its size limit", bytes);
  }

  const size_t width = itemSize(*dtype) * (isComplex(proto.dataType) ? 2 : 1);
  const std::string listed = content.empty() ? listedValues(message, itemSize(*dtype)) : "";
  const Bytes given = content.empty() ? asBytes(listed) : content;
  if (given.size() > bytes || given.size() % width != 0 || (!content.empty() && given.size() != bytes)) {
    fail(ErrorCode::Format, "a constant has {} bytes, but is {}{}", given.size(), *dtype, shape);
  }
  proto.tensor = Tensor::zeros(*dtype, shape);
  uint8_t* data = proto.tensor.data();
  std::copy(given.begin(), given.end(), data);
  // The last value repeats.
  for (size_t at = given.size(); at < bytes && !given.empty(); ++at) data[at] = data[at - width];
  if (*dtype == Dtype::Bool)
    std::replace_if(
        data, data + bytes, [](uint8_t flag) { return flag > 1; }, 1);
  return proto;
}

}  // namespace reflexarc::tensorflow
