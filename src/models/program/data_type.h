#pragma once

#include <optional>
#include <string>

#include "core/dtype.h"

namespace reflexarc::models {

/// An element type, numbered as in ONNX. A file may hold any other number too.
enum class DataType : int32_t {
  /// A sequence, map or optional.
  NotATensor = -1,
  Undefined = 0,
  Float32 = 1,
  Uint8 = 2,
  Int8 = 3,
  Uint16 = 4,
  Int16 = 5,
  Int32 = 6,
  Int64 = 7,
  String = 8,
  Bool = 9,
  Float16 = 10,
  Float64 = 11,
  Uint32 = 12,
  Uint64 = 13,
  Complex64 = 14,
  Complex128 = 15,
  Bfloat16 = 16,
  /// The types of 8 bits and fewer lie from here to LastQuantised.
  FirstQuantised = 17,
  Uint4 = 21,
  Int4 = 22,
  LastQuantised = 26,
};

/// From a number in a file.
DataType toDataType(int64_t number);
DataType dataTypeOf(Dtype dtype);
/// The dtype that stores such elements, if there is one.
std::optional<Dtype> storedDtype(DataType type);
/// The computed dtype that holds values of a stored one.
Dtype computedDtype(Dtype stored);
/// For messages.
std::string dataTypeName(DataType type);

}  // namespace reflexarc::models
