#include "models/onnx/tensor_data.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/error.h"
#include "io/protobuf.h"

namespace reflexarc::onnx {
namespace {

using namespace fields::tensor;
using models::storedDtype;

uint32_t typedFieldOf(Dtype dtype) {
  if (dtype == Dtype::Float32) return kFloats;
  if (dtype == Dtype::Float64) return kDoubles;
  if (dtype == Dtype::Int64) return kInt64s;
  return dtype == Dtype::Uint32 || dtype == Dtype::Uint64 ? kUint64s : kInt32s;
}

/// Kernels count on a bool being 0 or 1.
void normalizeBools(const Tensor& tensor) {
  if (tensor.dtype() != Dtype::Bool) return;
  for (uint8_t& byte : std::span(tensor.data(), tensor.size())) byte = byte != 0 ? 1 : 0;
}

bool comesBefore(const TensorProtoPtr& a, const TensorProtoPtr& b) {
  return a->location == b->location ? a->offset < b->offset : a->location < b->location;
}

}  // namespace

bool TensorData::isDataField(uint32_t number) {
  return number == kFloats || number == kInt32s || number == kInt64s || number == kRaw ||
         number == kDoubles || number == kUint64s;
}

void TensorData::expect(uint32_t field, size_t size) {
  if (size == 0) return;
  if (size_ != 0 && (field != field_ || field == kRaw))
    fail(ErrorCode::Format, "a tensor has its data twice");
  field_ = field;
  if (size <= capacity_ - size_) return;
  capacity_ = size_ + std::max(size, size_ / 2);
  Storage larger = allocateStorage(capacity_);
  if (size_ != 0) std::memcpy(larger.get(), storage_.get(), size_);
  storage_ = std::move(larger);
}

void TensorData::append(Bytes bytes) {
  if (bytes.empty()) return;
  std::memcpy(storage_.get() + size_, bytes.data(), bytes.size());
  size_ += bytes.size();
}

Tensor TensorData::decodeVarints(const TensorType& type) const {
  Bytes rest(storage_.get(), size_);
  if (std::count_if(rest.begin(), rest.end(), [](uint8_t byte) { return byte < 0x80; }) !=
      elementCount(type.shape)) {
    return {};
  }
  Tensor tensor(type.dtype, type.shape);
  const size_t width = itemSize(type.dtype);
  for (size_t at = 0; at < tensor.size(); ++at) {
    const uint64_t bits = takeVarint(rest);
    std::memcpy(tensor.data() + at * width, &bits, width);
  }
  return tensor;
}

void TensorData::finish(TensorProto& proto) {
  const TensorData data = std::exchange(*this, {});
  if (proto.dataType <= models::DataType::Undefined)
    fail(ErrorCode::Format, "tensor \"{}\" has no type", proto.name);
  for (const int64_t size : proto.shape) {
    if (size < 0) fail(ErrorCode::Format, "tensor \"{}\" has a negative size", proto.name);
  }
  const auto dtype = storedDtype(proto.dataType);
  if (!dtype) return;
  checkRank(proto.shape);
  const TensorType type{*dtype, proto.shape};
  const size_t bytes = type.byteCount();

  if (bytes == 0 && data.size_ == 0) {
    proto.tensor = Tensor(type.dtype, type.shape);
  } else if (proto.isExternal) {
    const bool fits = proto.length == kUnknown || proto.length == static_cast<int64_t>(bytes);
    proto.length = static_cast<int64_t>(bytes);
    if (fits && !proto.location.empty()) return;
  } else if (data.field_ == kRaw || data.field_ == typedFieldOf(type.dtype)) {
    if (data.field_ == kInt32s || data.field_ == kInt64s || data.field_ == kUint64s) {
      proto.tensor = data.decodeVarints(type);
    } else if (data.size_ == bytes) {
      proto.tensor = Tensor(type.dtype, type.shape, data.storage_);
    }
  }
  if (!proto.tensor) fail(ErrorCode::Format, "the data of tensor \"{}\" is not {}", proto.name, type.text());
  normalizeBools(proto.tensor);
}

Tensor densify(const Tensor& values, const Tensor& indices, const Shape& shape) {
  Tensor dense = Tensor::zeros(values.dtype(), shape);
  const Shape grid = indices.shape().size() == 1 ? Shape{elementCount(shape)} : shape;
  if (indices.size() != values.size() * grid.size()) {
    fail(ErrorCode::Format, "a sparse tensor has {} values and {} indices", values.size(), indices.shape());
  }
  const size_t width = itemSize(values.dtype());
  for (size_t item = 0, next = 0; item < values.size(); ++item) {
    int64_t at = 0;
    for (const int64_t size : grid) {
      const int64_t index = indices.integer(next++);
      if (index < 0 || index >= size) fail(ErrorCode::Format, "a sparse tensor's index is outside {}", shape);
      at = at * size + index;
    }
    std::memcpy(dense.data() + at * width, values.data() + item * width, width);
  }
  return dense;
}

ExternalData::ExternalData(const Vector<TensorProtoPtr>& tensors, const ReadLimits& limits)
    : limits_(limits) {
  for (const TensorProtoPtr& proto : tensors) {
    if (!proto->isExternal || proto->tensor || !storedDtype(proto->dataType)) continue;
    tensors_.insert(std::upper_bound(tensors_.begin(), tensors_.end(), proto, comesBefore), proto);
  }
}

std::optional<std::string> ExternalData::nextFile() {
  if (first_ == tensors_.size()) return std::nullopt;
  position_ = 0;
  const std::string& location = tensors_[first_]->location;
  uint64_t total = 0;
  for (end_ = first_; end_ < tensors_.size() && tensors_[end_]->location == location; ++end_) {
    total += tensors_[end_]->length;
  }
  limits_.check(total, "the external data");
  return location;
}

void ExternalData::feed(Bytes chunk) {
  const int64_t chunkEnd = position_ + static_cast<int64_t>(chunk.size());
  // Tied weights name the same bytes, so one chunk may go to several tensors.
  for (size_t at = first_; at < end_ && tensors_[at]->offset < chunkEnd; ++at) {
    TensorProto& proto = *tensors_[at];
    if (!proto.tensor) proto.tensor = Tensor(storedDtype(proto.dataType).value_or(Dtype::Uint8), proto.shape);
    const int64_t from = std::max(position_, proto.offset);
    const int64_t to = std::min(chunkEnd, proto.offset + proto.length);
    if (from < to) {
      std::memcpy(proto.tensor.data() + (from - proto.offset), chunk.data() + (from - position_), to - from);
    }
    if (at == first_ && to == proto.offset + proto.length) {
      normalizeBools(proto.tensor);
      ++first_;
    }
  }
  position_ = chunkEnd;
}

void ExternalData::finish() {
  if (first_ == end_) return;
  const TensorProto& proto = *tensors_[first_];
  fail(ErrorCode::Truncated, "it ends after {} bytes, but tensor \"{}\" runs to byte {}", position_,
       proto.name, proto.offset + proto.length);
}

}  // namespace reflexarc::onnx
