#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/dynamic.h"
#include "core/tensor.h"

// The parts of onnx.proto that the importer uses.
namespace reflexarc::onnx {

using Names = std::vector<std::string>;
using NameMap = std::unordered_map<std::string, size_t>;

/// The dtype for a number of TensorProto.DataType, if there is one.
std::optional<Dtype> storedDtype(int64_t dataType);
/// As in `float8e4m3fn`, for messages.
std::string dataTypeName(int64_t dataType);
/// The computed dtype that holds values of a stored one.
Dtype computedDtype(Dtype stored);

struct TensorProto {
  enum class Role : uint8_t { Attribute, Constant, Initializer };

  std::string name;
  Role role = Role::Attribute;
  bool isInMainGraph = false;
  int64_t dataType = 0;
  Shape shape;
  /// In the stored dtype. Empty if there is no such dtype, and until external data has arrived.
  Tensor tensor;

  bool isExternal = false;
  std::string location;
  int64_t offset = 0;
  int64_t length = kUnknown;

  /// Its place among the model's variables, or -1.
  int64_t variable = -1;
};

using TensorProtoPtr = std::shared_ptr<TensorProto>;
struct GraphProto;

struct Attribute {
  /// Numbered as in the file.
  enum class Type : uint8_t { None, Real, Integer, String, Tensor, Graph, Reals, Integers, Strings, Other };

  std::string name;
  Type type = Type::None;
  /// A single value is a list of one.
  Dims integers;
  std::vector<double> reals;
  Names strings;
  TensorProtoPtr tensor;
  std::shared_ptr<GraphProto> graph;
  /// Inside a function: the attribute of the caller that stands here.
  std::string reference;
};

using AttributeList = std::vector<Attribute>;
const Attribute* findAttribute(const AttributeList& attributes, std::string_view name);

struct NodeProto {
  std::string name;
  std::string type;
  /// Empty for the standard operators.
  std::string domain;
  std::string overload;
  /// An empty name leaves out an optional one.
  Names inputs;
  Names outputs;
  AttributeList attributes;
};

struct ValueInfo {
  std::string name;
  /// 0 if the file gives no type, and kNotATensor for a sequence, map or optional.
  int64_t dataType = 0;
  bool hasShape = false;
  Shape shape;
  /// One for each axis; empty where it has none.
  Names axisNames;

  static constexpr int64_t kNotATensor = -1;
};

/// Also the body of a function, whose inputs and outputs have names only.
struct GraphProto {
  std::vector<NodeProto> nodes;
  std::vector<TensorProtoPtr> initializers;
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
};

struct FunctionProto {
  /// The name, domain and overload that call it, and its default attributes.
  NodeProto signature;
  Names attributeNames;
  /// Of the standard operators; 0 if it is not given.
  int64_t opset = 0;
  GraphProto body;
};

struct ModelProto {
  int64_t irVersion = 0;
  /// Of the standard operators; 0 if it is not given.
  int64_t opset = 0;
  bool importsOpsets = false;
  std::shared_ptr<GraphProto> graph;
  std::vector<FunctionProto> functions;
  Dynamic metadata = Dynamic::map();
  /// All of them, wherever they stand, in the file's order.
  std::vector<TensorProtoPtr> tensors;
};

}  // namespace reflexarc::onnx
