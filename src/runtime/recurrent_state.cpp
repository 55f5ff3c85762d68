#include "runtime/recurrent_state.h"

#include <cstring>

#include "core/tensor_input.h"
#include "kernels/flush.h"

namespace reflexarc {
namespace {

Dims rowNumbers(const Dynamic& rows, int64_t batch) {
  const bool isMask = rows.is(Dynamic::Kind::List) && rows.at(0).is(Dynamic::Kind::Bool);
  Dims numbers;
  if (isMask) {
    const Dims flags = tensorFrom(rows, TensorType{Dtype::Bool, {batch}}).integers();
    for (const int64_t row : dimRange(0, static_cast<int64_t>(flags.size()))) {
      if (flags[row] != 0) numbers.push_back(row);
    }
    return numbers;
  }
  numbers = tensorFrom(rows, Dtype::Int64).integers();
  for (const int64_t row : numbers) {
    if (row < 0 || (batch != kUnknown && row >= batch)) {
      fail(ErrorCode::Index, "reset: there is no row {} in a batch of {}", row, Shape{batch});
    }
  }
  return numbers;
}

}  // namespace

RecurrentState::RecurrentState(Nest<CarriedState> declared) : declared_(std::move(declared)) {
  for (const CarriedState& state : declared_.leaves) {
    if (!isKnown(state.current.shape())) return;
  }
  fit({});
}

bool RecurrentState::fit(const std::vector<Shape>& inputs) {
  Types types;
  bool fits = tensors_.size() == count();
  for (size_t i = 0; i < count(); ++i) {
    const CarriedState& state = declared_.leaves[i];
    types.push_back(state.current.type());
    size_t next = 0;
    for (int64_t& size : types[i].shape) {
      if (size != kUnknown) continue;
      if (next == state.sizes.size()) fail(ErrorCode::Shape, "no input gives the size of {}", nameOf(i));
      size = inputs[state.sizes[next].leaf][state.sizes[next].axis];
      ++next;
    }
    if (!isBlank_ && types[i] != tensors_[i].type()) {
      fail(ErrorCode::Shape,
           "{} has shape {}, but this batch needs {}; call reset() before changing the batch size", nameOf(i),
           tensors_[i].shape(), types[i].shape);
    }
    fits = fits && types[i] == tensors_[i].type();
  }
  if (fits) return false;
  std::vector<Tensor> zeros;
  for (const TensorType& type : types) zeros.push_back(Tensor::zeros(type.dtype, type.shape));
  tensors_ = std::move(zeros);
  return true;
}

void RecurrentState::checkNext(size_t index, const TensorType& type) const {
  const TensorType& present = tensors_[index].type();
  if (type == present) return;
  fail(type.dtype != present.dtype ? ErrorCode::Dtype : ErrorCode::Shape,
       "{} is {}, but its next value is {}", nameOf(index), present.text(), type.text());
}

void RecurrentState::store(size_t index, const void* next) {
  const Tensor& tensor = tensors_[index];
  if (tensor.dtype() == Dtype::Float32) {
    kernels::copyFlushingTiny(static_cast<const float*>(next), tensor.size(), tensor.data<float>());
  } else {
    std::memcpy(tensor.data(), next, tensor.byteCount());
  }
  isBlank_ = false;
}

void RecurrentState::reset() {
  for (const Tensor& tensor : tensors_) std::memset(tensor.data(), 0, tensor.byteCount());
  isBlank_ = true;
}

void RecurrentState::reset(const Dynamic& rows) {
  Dims numbers;
  for (size_t i = 0; i < count(); ++i) {
    const int64_t axis = declared_.leaves[i].batchAxis;
    if (axis < 0) fail(ErrorCode::Shape, "reset: {} has no batch axis, so it has no rows", nameOf(i));
    numbers = rowNumbers(rows, isBlank_ ? declared_.leaves[i].current.dim(axis) : tensors_[i].shape()[axis]);
  }
  for (size_t i = 0; i < count() && !isBlank_; ++i) {
    const Tensor& tensor = tensors_[i];
    const Shape& shape = tensor.shape();
    const size_t axis = declared_.leaves[i].batchAxis;
    const size_t rowBytes = byteCount(tensor.dtype(), subDims(shape, axis + 1));
    for (int64_t outer = 0; outer < elementCount(shape, 0, axis); ++outer) {
      for (const int64_t row : numbers)
        std::memset(tensor.data() + (outer * shape[axis] + row) * rowBytes, 0, rowBytes);
    }
  }
}

Dynamic RecurrentState::get() const {
  if (tensors_.size() != count()) return {};
  return declared_.structure.pack(Dynamic::List(tensors_.begin(), tensors_.end()), false);
}

void RecurrentState::set(const Dynamic& values, bool allowDowncast) {
  if (values.isNull()) {
    reset();
    return;
  }
  const Dynamic::List leaves = declared_.structure.match(values, "state");
  std::vector<Tensor> tensors;
  int64_t batch = kUnknown;
  for (size_t i = 0; i < count(); ++i) {
    const CarriedState& state = declared_.leaves[i];
    try {
      tensors.push_back(tensorFrom(leaves[i], state.current.type(), allowDowncast).clone());
      const int64_t rows = state.batchAxis < 0 ? batch : tensors[i].shape()[state.batchAxis];
      if (!compatible({rows}, {batch})) fail(ErrorCode::Shape, "expected a batch of {}, got {}", batch, rows);
      batch = rows;
    } catch (const Error& error) {
      throw error.within(nameOf(i));
    }
  }
  tensors_ = std::move(tensors);
  isBlank_ = false;
}

}  // namespace reflexarc
