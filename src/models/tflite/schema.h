#pragma once

#include <optional>

#include "io/flatbuffers.h"
#include "models/tensorflow/graph_def.h"

// The parts of TFLite's schema.fbs that the importer uses. They borrow from the file's bytes, and every
// number in them that names a tensor or a subgraph is in range.
namespace reflexarc::tflite {

using tensorflow::Names;

/// Stands for an optional input that is left out.
inline constexpr int64_t kNoTensor = -1;

/// A real number is scale * (integer - zeroPoint).
struct Quantization {
  /// One for the tensor, or one for each index of `axis`. Empty if it is not quantised.
  Vector<double> scales;
  Dims zeroPoints;
  int64_t axis = 0;

  explicit operator bool() const { return !scales.empty(); }
  bool operator==(const Quantization&) const = default;
};

struct TensorInfo {
  std::string name;
  /// TensorFlow's DataType; 0 if it has none for it.
  int64_t dataType = 0;
  bool hasFourBits = false;
  Shape shape;
  /// With kUnknown where a size may change.
  Shape signature;
  /// Empty unless it is a constant.
  Bytes data;
  Quantization quantization;
  /// Whether operators keep their state in it.
  bool isVariable = false;
  FlatTable sparsity;
};

struct Operation {
  /// A number of BuiltinOperator.
  int64_t code = 0;
  std::string_view customName;
  Dims inputs;
  Dims outputs;
  FlatTable options;
  Bytes customOptions;
};

struct Subgraph {
  Vector<TensorInfo> tensors;
  Dims inputs;
  Dims outputs;
  /// In the order in which they run.
  Vector<Operation> operations;
};

struct Port {
  std::string key;
  int64_t tensor = 0;
};

struct Signature {
  std::string name;
  size_t subgraph = 0;
  Vector<Port> inputs;
  Vector<Port> outputs;
};

struct LiteModel {
  std::string description;
  /// At least one.
  Vector<Subgraph> subgraphs;
  Vector<Signature> signatures;
};

LiteModel parseModel(Bytes file);

/// TensorFlow's DataType for a TensorType; 0 if it has none for it.
int64_t dataTypeFrom(int64_t tensorType);

}  // namespace reflexarc::tflite
