#pragma once

#include "checkpoint/formats/collector.h"
#include "io/pickle.h"

namespace reflexarc {

/// A NumPy dtype such as `<f4`, `|b1` or `<U8`.
struct NumpyType {
  explicit NumpyType(std::string_view description);
  /// From a pickled `numpy.dtype`.
  explicit NumpyType(const Pickled& dtype);

  bool isObject() const { return letter == 'O'; }
  /// Turns whole items to little-endian where they are not.
  void fixByteOrder(uint8_t* items, size_t bytes) const;

  std::string text;
  /// Empty for objects, and for what is not supported.
  std::optional<Dtype> dtype;
  char letter = 0;
  bool isBigEndian = false;
  int64_t itemBytes = 0;
};

/// A NumPy array or scalar inside a pickle.
struct PickledArray {
  /// Empty if `object` is something else.
  static std::optional<PickledArray> of(const Pickled& object);
  /// The items in the machine's byte order, as a uint8 tensor.
  Tensor storage() const;

  NumpyType type;
  Shape shape;
  Dims strides;
  bool isScalar = false;
  /// Bytes, or the list of an object array.
  const Pickled* data = nullptr;
};

/// Gives an entry the items in `storage`, which must be as many as its shape has.
void setNumpyEntry(Collector& collector, size_t index, const NumpyType& type, Dims strides,
                   const Tensor& storage);

/// Python's `bytes`, in any protocol, as a uint8 tensor.
Tensor pickledBytes(const Pickled& object);

/// A pickled number, NumPy scalar or numeric array. Throws `format` for anything else.
Tensor pickledNumbers(const Pickled& object);

}  // namespace reflexarc
