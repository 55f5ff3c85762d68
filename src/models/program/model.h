#pragma once

#include <concepts>
#include <map>
#include <memory>
#include <string>

#include "core/json_value.h"
#include "core/tensor.h"
#include "models/program/data_type.h"

// The neutral model: what every importer makes, and all that the rest of the library knows of a format.
// It is plain data in ONNX's vocabulary. Values are joined by name, and a subgraph reads those around it.
namespace reflexarc::models {

/// The opset that importers write.
inline constexpr int64_t kImporterOpset = 24;
/// The type of a node that stands for something without a translation, which its attribute `what` names.
inline constexpr const char* kUnsupportedNode = "Unsupported";

using Names = Vector<std::string>;
using NameMap = std::map<std::string, size_t>;

struct ModelTensor {
  enum class Role : uint8_t {
    /// Part of the computation, and no weight.
    Literal,
    /// Listed among the weights, but no variable.
    Constant,
    FrozenVariable,
    TrainableVariable,
    /// For a format that does not say: trainable unless its use shows it to be an exporter's constant.
    UnmarkedVariable,
  };

  /// Of its value in the graph.
  std::string name;
  /// Of its variable, and among the weights. Unique in the model; empty for a literal.
  std::string key;
  /// Further paths of the same variable.
  Names otherKeys;
  Role role = Role::Literal;
  DataType dataType = DataType::Undefined;
  /// In the stored dtype. Empty if there is no such dtype.
  Tensor tensor;

  bool isVariable() const { return role != Role::Literal && role != Role::Constant; }
};

using ModelTensorPtr = std::shared_ptr<ModelTensor>;
ModelTensorPtr makeLiteral(Tensor tensor);
/// `name`, or `name#2` and so on if `uses` has seen it.
std::string uniqueKey(const std::string& name, NameMap& uses);

struct ModelGraph;
using ModelGraphPtr = std::shared_ptr<ModelGraph>;

struct Attribute {
  /// Numbered as in ONNX.
  enum class Type : uint8_t { None, Real, Integer, String, Tensor, Graph, Reals, Integers, Strings, Other };

  Attribute();
  Attribute(const Attribute&);
  Attribute(Attribute&&) noexcept;
  Attribute& operator=(const Attribute&);
  Attribute& operator=(Attribute&&) noexcept;
  ~Attribute();

  template <std::integral T>
  Attribute(const char* name, T value) : Attribute(name, Type::Integer, static_cast<int64_t>(value)) {}
  Attribute(const char* name, double value);
  Attribute(const char* name, const char* value);
  Attribute(const char* name, const std::string& value);
  /// As the number of its DataType.
  Attribute(const char* name, Dtype value);
  Attribute(const char* name, const Dims& values);
  Attribute(const char* name, const Vector<double>& values);
  Attribute(const char* name, const Names& values);
  Attribute(const char* name, const Tensor& value);
  Attribute(const char* name, ModelGraphPtr value);

  std::string name;
  Type type = Type::None;
  /// A single value is a list of one.
  Dims integers;
  Vector<double> reals;
  Names strings;
  ModelTensorPtr tensor;
  ModelGraphPtr graph;
  /// Inside a function: the attribute of the caller that stands here.
  std::string reference;
  /// The value that gives its integers, if they are known only once shapes are.
  std::string source;

 private:
  Attribute(const char* name, Type type, int64_t integer = 0);
};

using AttributeList = Vector<Attribute>;
const Attribute* findAttribute(const AttributeList& attributes, std::string_view name);

struct ModelNode {
  /// For errors and profiles; need not be unique.
  std::string name;
  std::string type;
  /// Empty for the standard operators, and for the few of our own that are added to them.
  std::string domain;
  std::string overload;
  /// 0 for that of the model or function around it.
  int64_t opset = 0;
  /// Whether ModelBuilder made it. Only such a node may be one of our own operators.
  bool isBuilt = false;
  /// An empty name leaves out an optional one.
  Names inputs;
  Names outputs;
  AttributeList attributes;

  const std::string& label() const { return name.empty() && !outputs.empty() ? outputs[0] : name; }
};

/// One step into a nest: the key of an object, or the index of an array.
struct PathKey {
  PathKey() = default;
  PathKey(const char* key) : key(key) {}
  PathKey(std::string key) : key(std::move(key)) {}
  template <std::integral T>
  PathKey(T index) : index(static_cast<int64_t>(index)) {}

  bool isIndex() const { return index >= 0; }
  std::string text() const;

  std::string key;
  int64_t index = -1;
};

/// The place of a leaf in a nest, as in `{"output", 0}`. Those of inputs and outputs start with a key.
using Path = Vector<PathKey>;
/// Dotted, as in `output.0`.
std::string pathText(const Path& path);

/// What a file says about a value.
struct ValueType {
  ValueType() = default;
  /// Of unknown rank.
  ValueType(Dtype dtype) : dataType(dataTypeOf(dtype)) {}
  /// Sizes may be kUnknown.
  ValueType(Dtype dtype, Shape shape)
      : dataType(dataTypeOf(dtype)), hasShape(true), shape(std::move(shape)) {}
  ValueType(const TensorType& type) : ValueType(type.dtype, type.shape) {}

  std::string_view axisName(size_t axis) const {
    return axis < axisNames.size() ? axisNames[axis] : std::string_view();
  }

  DataType dataType = DataType::Undefined;
  bool hasShape = false;
  Shape shape;
  /// Unknown sizes of one name are equal. It may be shorter than the shape, and a name may be empty.
  Names axisNames;
};

struct ValueInfo : ValueType {
  /// Of the value in the graph.
  std::string name;
  /// What users call it; empty for `name` itself.
  Path path;
  /// Of an output: the value that takes its place under `action: 'sample'`, if there is one.
  std::string sampled{};
  /// Of an output that is a parameter of a distribution: the name of that.
  std::string distribution{};

  std::string publicName() const { return path.empty() ? name : pathText(path); }
};

/// Also the body of a function, whose inputs and outputs have names only.
struct ModelGraph {
  /// In any order.
  Vector<ModelNode> nodes;
  /// One that has an input's name is that input's default.
  Vector<ModelTensorPtr> initializers;
  Vector<ValueInfo> inputs;
  Vector<ValueInfo> outputs;
};

struct ModelFunction {
  /// The name, domain and overload that call it, its default attributes, and its opset.
  ModelNode signature;
  Names attributeNames;
  ModelGraph body;
};

/// An output that is an input of the next call. Users see neither, but only the state under the input's path.
/// An unknown size of the input is the batch.
struct StatePair {
  /// Places among the inputs and outputs of the main graph.
  size_t input = 0;
  size_t output = 0;
  /// What it starts from and a reset returns to, broadcast to its shape; null for zeros.
  ModelTensorPtr initial;
  /// Whether it starts empty, and takes its shape from the first value that it is given.
  bool isSizedByNext = false;
};

struct Model {
  /// Of the network; may be empty.
  std::string name;
  /// Whether the first axis of every input, output and state is a batch that specs leave out.
  bool hasBatchAxis = false;
  /// Whether the options have cut it, so that what the outputs do not need no longer counts.
  bool isCut = false;
  /// Of the standard operators; 0 if it is not given.
  int64_t opset = 0;
  ModelGraphPtr graph;
  Vector<ModelFunction> functions;
  /// Every tensor that has a key, wherever it stands. The network's variables are in this order.
  Vector<ModelTensorPtr> weights;
  Vector<StatePair> states;
  /// Inner values of the main graph at which the options `inputs` and `outputs` may cut it.
  Vector<ValueInfo> cutPoints;
  /// A map.
  Json metadata = Json::map();
  /// What keeps the model from running wherever it is cut, each as in `mixed precision`.
  Names unsupported;
};

}  // namespace reflexarc::models
