#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "core/shape.h"

namespace reflexarc {

using Bytes = std::span<const uint8_t>;
using Storage = std::shared_ptr<uint8_t>;

/// Kernels may read, never write, this far past the end of any storage.
inline constexpr size_t kStoragePadding = 64;

/// Uninitialised, padded and aligned to a cache line when large. Throws `limit` when memory runs out.
Storage allocateStorage(size_t bytes);

/// A dtype and a shape, whose sizes may be kUnknown.
struct TensorType {
  Dtype dtype = Dtype::Float32;
  Shape shape;

  bool operator==(const TensorType&) const = default;
  size_t byteCount() const { return reflexarc::byteCount(dtype, shape); }
  /// As in `float32[?, 3]`.
  std::string text() const;
};

/// Row-major data. Copies share it; `clone` does not.
class Tensor {
 public:
  Tensor() = default;
  /// Leaves the data uninitialised.
  Tensor(Dtype dtype, Shape shape);
  Tensor(Dtype dtype, Shape shape, Storage storage);

  static Tensor zeros(Dtype dtype, Shape shape);
  static Tensor full(Dtype dtype, Shape shape, double value);
  static Tensor fromReals(Dtype dtype, Shape shape, const Vector<double>& values);
  static Tensor fromIntegers(Dtype dtype, Shape shape, const Dims& values);

  /// False for a default-constructed tensor.
  explicit operator bool() const { return storage_ != nullptr; }
  const TensorType& type() const { return type_; }
  Dtype dtype() const { return type_.dtype; }
  const Shape& shape() const { return type_.shape; }
  size_t size() const { return size_; }
  size_t byteCount() const { return size_ * itemSize(dtype()); }
  const Storage& storage() const { return storage_; }
  Bytes bytes() const { return {storage_.get(), byteCount()}; }

  template <class T = uint8_t>
  T* data() const {
    return reinterpret_cast<T*>(storage_.get());
  }

  double real(size_t index) const;
  int64_t integer(size_t index) const;
  Vector<double> reals() const;
  Dims integers() const;

  Tensor clone() const;
  /// Shares the data; throws `shape` if the counts differ.
  Tensor reshaped(Shape shape) const;
  /// Converts as `convertElements` does; shares the data if the dtype is already right.
  Tensor converted(Dtype dtype) const;

 private:
  TensorType type_;
  size_t size_ = 0;
  Storage storage_;
};

}  // namespace reflexarc
