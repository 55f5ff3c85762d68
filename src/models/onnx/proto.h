#pragma once

#include "models/program/model.h"

// What onnx.proto has beyond the neutral model.
namespace reflexarc::onnx {

// The numbers of the fields that are read, by message.
namespace fields {
namespace model {
enum : uint8_t { kIrVersion = 1, kGraph = 7, kOpsetImport = 8, kMetadata = 14, kFunction = 25 };
}
namespace opset {
enum : uint8_t { kDomain = 1, kVersion = 2 };
}
namespace entry {
enum : uint8_t { kKey = 1, kValue = 2 };
}
namespace function {
enum : uint8_t {
  kName = 1,
  kInput = 4,
  kOutput = 5,
  kAttributeName = 6,
  kNode = 7,
  kOpsetImport = 9,
  kDomain = 10,
  kAttribute = 11,
  kOverload = 13,
};
}
namespace graph {
enum : uint8_t {
  kNode = 1,
  kInitializer = 5,
  kInput = 11,
  kOutput = 12,
  kValueInfo = 13,
  kSparseInitializer = 15
};
}
namespace node {
enum : uint8_t { kInput = 1, kOutput = 2, kName = 3, kType = 4, kAttribute = 5, kDomain = 7, kOverload = 8 };
}
namespace attribute {
enum : uint8_t {
  kName = 1,
  kReal = 2,
  kInteger = 3,
  kString = 4,
  kTensor = 5,
  kGraph = 6,
  kReals = 7,
  kIntegers = 8,
  kStrings = 9,
  kType = 20,
  kReference = 21,
  kSparseTensor = 22,
};
}
namespace value {
enum : uint8_t { kName = 1, kType = 2 };
}
namespace type {
enum : uint8_t { kTensor = 1, kDenotation = 6 };
}
namespace tensor_type {
enum : uint8_t { kElementType = 1, kShape = 2 };
}
namespace shape {
enum : uint8_t { kAxis = 1 };
}
namespace axis {
enum : uint8_t { kSize = 1, kName = 2 };
}
namespace sparse {
enum : uint8_t { kValues = 1, kIndices = 2, kShape = 3 };
}
namespace tensor {
enum : uint8_t {
  kShape = 1,
  kDataType = 2,
  kFloats = 4,
  kInt32s = 5,
  kInt64s = 7,
  kName = 8,
  kRaw = 9,
  kDoubles = 10,
  kUint64s = 11,
  kExternalData = 13,
  kLocation = 14,
};
}
}  // namespace fields

/// Its `tensor` is empty until external data has arrived.
struct TensorProto : models::ModelTensor {
  enum class Place : uint8_t { Attribute, Constant, Initializer };

  Place place = Place::Attribute;
  bool isInMainGraph = false;
  Shape shape;

  bool isExternal = false;
  std::string location;
  int64_t offset = 0;
  int64_t length = kUnknown;
};

using TensorProtoPtr = std::shared_ptr<TensorProto>;

struct ModelProto : models::Model {
  int64_t irVersion = 0;
  bool importsOpsets = false;
  Json::Map properties;
  /// All of them, wherever they stand, in the file's order.
  Vector<TensorProtoPtr> tensors;
};

}  // namespace reflexarc::onnx
