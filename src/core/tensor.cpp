#include "core/tensor.h"

#include <cstdlib>
#include <cstring>

#include "core/allowance.h"
#include "core/convert.h"
#include "core/error.h"
#include "core/limits.h"

namespace reflexarc {

Storage allocateStorage(size_t bytes) {
  const size_t alignment = bytes >= 256 ? 64 : 16;
  void* memory = nullptr;
  if (bytes <= static_cast<size_t>(kMaxTensorBytes) && static_cast<int64_t>(bytes) <= storageAllowance()) {
    storageAllowance() -= static_cast<int64_t>(bytes);
    memory = std::aligned_alloc(alignment, (bytes + kStoragePadding + alignment - 1) / alignment * alignment);
  }
  if (memory == nullptr) fail(ErrorCode::Limit, "out of memory: could not allocate {} bytes", bytes);
  auto* data = static_cast<uint8_t*>(memory);
  std::memset(data + bytes, 0, kStoragePadding);
  return {data, [](uint8_t* owned) { std::free(owned); }};
}

std::string TensorType::text() const { return format("{}{}", dtype, shape); }

Tensor::Tensor(Dtype dtype, Shape shape) : Tensor(dtype, std::move(shape), nullptr) {
  storage_ = allocateStorage(byteCount());
}

Tensor::Tensor(Dtype dtype, Shape shape, Storage storage)
    : type_{dtype, std::move(shape)},
      size_(type_.byteCount() / itemSize(dtype)),
      storage_(std::move(storage)) {}

Tensor Tensor::zeros(Dtype dtype, Shape shape) {
  Tensor tensor(dtype, std::move(shape));
  std::memset(tensor.data(), 0, tensor.byteCount());
  return tensor;
}

Tensor Tensor::full(Dtype dtype, Shape shape, double value) {
  Tensor tensor(dtype, std::move(shape));
  storeReals(&value, 0, tensor.size(), dtype, tensor.data());
  return tensor;
}

Tensor Tensor::fromReals(Dtype dtype, Shape shape, const Vector<double>& values) {
  const Tensor flat(dtype, {static_cast<int64_t>(values.size())});
  storeReals(values.data(), 1, values.size(), dtype, flat.data());
  return flat.reshaped(std::move(shape));
}

Tensor Tensor::fromIntegers(Dtype dtype, Shape shape, const Dims& values) {
  const Tensor flat(dtype, {static_cast<int64_t>(values.size())});
  storeIntegers(values.data(), 1, values.size(), dtype, flat.data());
  return flat.reshaped(std::move(shape));
}

double Tensor::real(size_t index) const {
  double value = 0;
  loadReals(dtype(), data() + index * itemSize(dtype()), 1, 1, &value);
  return value;
}

int64_t Tensor::integer(size_t index) const {
  int64_t value = 0;
  loadIntegers(dtype(), data() + index * itemSize(dtype()), 1, 1, &value);
  return value;
}

Vector<double> Tensor::reals() const {
  Vector<double> values(size_);
  loadReals(dtype(), data(), 1, size_, values.data());
  return values;
}

Dims Tensor::integers() const {
  Dims values(size_);
  loadIntegers(dtype(), data(), 1, size_, values.data());
  return values;
}

Tensor Tensor::clone() const {
  Tensor copy(dtype(), shape());
  std::memcpy(copy.data(), data(), byteCount());
  return copy;
}

Tensor Tensor::reshaped(Shape shape) const {
  if (elementCount(shape) != static_cast<int64_t>(size_)) {
    fail(ErrorCode::Shape, "{} values do not fill shape {}", size_, shape);
  }
  return {dtype(), std::move(shape), storage_};
}

Tensor Tensor::converted(Dtype dtype) const {
  if (dtype == this->dtype()) return *this;
  Tensor result(dtype, shape());
  convertElements(this->dtype(), data(), size_, dtype, result.data());
  return result;
}

}  // namespace reflexarc
