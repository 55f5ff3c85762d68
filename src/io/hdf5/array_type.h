#pragma once

#include <string>

#include "io/hdf5/image.h"

namespace reflexarc::hdf5 {

/// What a datatype and a dataspace message say of a dataset or an attribute.
struct ArrayType {
  ArrayType(Cursor datatype, Cursor dataspace);

  /// The size of the data as the file has it. Throws `limit` for one that no tensor can have.
  size_t byteCount() const;
  /// Whether `decode` changes nothing.
  bool isNative() const { return !isBigEndian_ && type.dtype != Dtype::Bool; }
  /// Turns such data into a tensor's elements, in place.
  void decode(uint8_t* data, size_t size) const;
  Vector<std::string> strings(Cursor data) const;

  TensorType type;
  /// How far each axis may grow; kUndefined for no limit.
  Vector<uint64_t> maxShape;
  size_t elementBytes = 0;
  /// Names the kind of element if there is no dtype for it.
  const char* unsupported = nullptr;
  /// Bytes whose meaning the file does not give, here as unsigned integers.
  bool isOpaque = false;

 private:
  void readDatatype(Cursor message);
  void readDataspace(Cursor message);

  bool isBigEndian_ = false;
  bool isInHeap_ = false;
};

}  // namespace reflexarc::hdf5
