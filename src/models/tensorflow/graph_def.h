#pragma once

#include <map>
#include <optional>
#include <string>

#include "core/tensor.h"

// The parts of TensorFlow's graph.proto that the importers use. They borrow from the file's bytes.
namespace reflexarc::tensorflow {

using Names = Vector<std::string>;

/// The numbers of TensorFlow's DataType that need a name.
enum DataType : uint8_t {
  kFloat = 1,
  kInt32 = 3,
  kString = 7,
  kComplex64 = 8,
  kInt64 = 9,
  kComplex128 = 18,
};

/// The dtype of the numbers that a DataType stores, each part's for a complex one.
std::optional<Dtype> storedDtype(int64_t dataType);
int64_t dataTypeOf(Dtype dtype);
inline bool isComplex(int64_t dataType) { return dataType == kComplex64 || dataType == kComplex128; }
/// As in `complex64`, for messages.
std::string dataTypeName(int64_t dataType);

/// A single value is a list of one.
struct AttrValue {
  /// Also flags and DataTypes.
  Dims integers;
  Vector<double> reals;
  /// Also the names of functions.
  Names strings;
  /// None if the rank is unknown.
  std::optional<Shape> shape;
  /// Still encoded: most of a large graph is never evaluated.
  Bytes tensorProto;
};

struct NodeDef {
  std::string name;
  std::string op;
  /// As in `node`, `node:1` or `^node`, and inside a function `argument` or `node:output:0`.
  Names inputs;
  std::map<std::string, AttrValue, std::less<>> attributes;

  /// An absent attribute is empty, since files leave out those that have their default.
  const AttrValue& operator[](std::string_view attribute) const;
  int64_t integer(std::string_view attribute, int64_t fallback = 0) const;
  bool flag(std::string_view attribute, bool fallback = false) const;
  double real(std::string_view attribute, double fallback) const;
  std::string_view text(std::string_view attribute, std::string_view fallback = {}) const;
};

/// Also the main graph, which has only nodes.
struct FunctionDef {
  Names arguments;
  Vector<NodeDef> nodes;
  /// The value that each result is.
  Names results;
};

struct GraphDef {
  FunctionDef main;
  std::map<std::string, FunctionDef, std::less<>> functions;
  /// For a file that keeps the values of Const nodes apart, by the node's name.
  std::map<std::string, Tensor, std::less<>> weights;
  /// TF.js computes in int32 where TensorFlow has int64.
  Dtype indexDtype = Dtype::Int64;
};

struct TensorProto {
  int64_t dataType = 0;
  /// In the stored dtype, or a wider one. Complex numbers have a last axis of 2. Empty if there is no dtype.
  Tensor tensor;
  Names strings;
};

/// Throws `truncated` if a field of the outermost message runs past the end of the file.
void expectWholeMessage(Bytes file);

GraphDef parseGraphDef(Bytes message);
NodeDef parseNodeDef(Bytes message);
std::optional<Shape> parseShape(Bytes message);
/// Throws `limit` for one of more than `maxBytes`: a few values may stand for a large tensor.
TensorProto parseTensor(Bytes message, int64_t maxBytes);
/// The key and the value of one entry of a protobuf map.
std::pair<std::string, Bytes> parseMapEntry(Bytes message);

}  // namespace reflexarc::tensorflow
