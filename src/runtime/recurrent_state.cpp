#include "runtime/recurrent_state.h"

#include <cstring>

namespace reflexarc {

RecurrentState::RecurrentState(Nest<CarriedState> declared) : declared_(std::move(declared)) {
  for (const CarriedState& state : declared_.leaves) {
    if (!isKnown(state.current.shape())) return;
  }
  fit({});
}

TensorType RecurrentState::typeFor(size_t index, const Vector<Shape>& inputs) const {
  if (isSizedByNext(index) && !tensors_.empty()) return tensors_[index].type();
  const CarriedState& state = declared_.leaves[index];
  TensorType type = state.current.type();
  size_t next = 0;
  for (int64_t& size : type.shape) {
    if (size != kUnknown) continue;
    if (next == state.sizes.size()) fail(ErrorCode::Shape, "no input gives the size of {}", nameOf(index));
    size = inputs[state.sizes[next].leaf][state.sizes[next].axis];
    ++next;
  }
  return type;
}

void RecurrentState::resize(size_t index, const Shape& shape) {
  tensors_[index] = Tensor::zeros(declaredType(index).dtype, shape);
}

void RecurrentState::releaseIfBlank() noexcept {
  for (const CarriedState& state : declared_.leaves) {
    if (isBlank_ && !isKnown(state.current.shape())) tensors_.clear();
  }
}

void RecurrentState::fit(const Vector<Shape>& inputs) {
  Types types;
  bool fits = tensors_.size() == count();
  for (size_t i = 0; i < count(); ++i) {
    types.push_back(typeFor(i, inputs));
    if (!isBlank_ && types[i] != tensors_[i].type()) {
      fail(ErrorCode::Shape,
           "{} has shape {}, but this batch needs {}; call reset() or reindex() before changing the batch "
           "size",
           nameOf(i), tensors_[i].shape(), types[i].shape);
    }
    fits = fits && types[i] == tensors_[i].type();
  }
  if (fits) return;
  Vector<Tensor> fresh;
  for (const TensorType& type : types) fresh.emplace_back(type.dtype, type.shape);
  tensors_ = std::move(fresh);
  reset();
}

void RecurrentState::restart(size_t index, size_t first, size_t count) {
  const Tensor& tensor = tensors_[index];
  const Tensor& initial = declared_.leaves[index].initial;
  const size_t itemBytes = itemSize(tensor.dtype());
  if (!initial) {
    std::memset(tensor.data() + first * itemBytes, 0, count * itemBytes);
    return;
  }
  for (size_t element = first; element < first + count; ++element) {
    const size_t source = broadcastSource(initial.shape(), tensor.shape(), element);
    std::memcpy(tensor.data() + element * itemBytes, initial.data() + source * itemBytes, itemBytes);
  }
}

void RecurrentState::reset() {
  for (size_t i = 0; i < tensors_.size(); ++i) restart(i, 0, tensors_[i].size());
  isBlank_ = true;
}

int64_t RecurrentState::batchSize() const {
  int64_t batch = kUnknown;
  for (size_t i = 0; i < count(); ++i) {
    const int64_t axis = declared_.leaves[i].batchAxis;
    if (axis < 0) fail(ErrorCode::Shape, "{} has no batch axis, so it has no rows", nameOf(i));
    const int64_t rows = (isBlank_ ? declaredType(i) : tensors_[i].type()).shape[axis];
    if (batch == kUnknown || (rows != kUnknown && rows < batch)) batch = rows;
  }
  return batch;
}

void RecurrentState::reset(const Dims& rows) {
  const int64_t batch = batchSize();
  for (const int64_t row : rows) {
    if (count() > 0 && (row < 0 || (batch != kUnknown && row >= batch))) {
      fail(ErrorCode::Index, "reset: there is no row {} in a batch of {}", row, Shape{batch});
    }
  }
  for (size_t i = 0; i < count() && !isBlank_; ++i) {
    const Shape& shape = tensors_[i].shape();
    const size_t axis = declared_.leaves[i].batchAxis;
    const size_t rowSize = elementCount(shape, axis + 1, shape.size());
    for (int64_t outer = 0; outer < elementCount(shape, 0, axis); ++outer) {
      for (const int64_t row : rows) restart(i, (outer * shape[axis] + row) * rowSize, rowSize);
    }
  }
}

void RecurrentState::reindex(const Dims& rows) {
  if (count() == 0) return;
  const int64_t declaredBatch = batchSize();
  const bool isSized = tensors_.size() == count();
  const int64_t batch = isSized ? tensors_[0].shape()[declared_.leaves[0].batchAxis] : declaredBatch;
  for (const int64_t row : rows) {
    if (row < -1 || (batch != kUnknown && row >= batch)) {
      fail(ErrorCode::Index, "there is no row {} in a batch of {}", row, Shape{batch});
    }
  }
  RecurrentState next = *this;
  next.tensors_.clear();
  for (size_t i = 0; i < count(); ++i) {
    const size_t axis = declared_.leaves[i].batchAxis;
    Shape shape = isSized ? tensors_[i].shape() : declaredType(i).shape;
    shape[axis] = std::ssize(rows);
    if (!compatible(shape, declaredType(i).shape)) {
      fail(ErrorCode::Shape, "{} is {}, and cannot have {} rows", nameOf(i), declaredType(i).text(),
           rows.size());
    }
    // Every row is fresh, and only a call can give the other sizes.
    if (!isKnown(shape)) return;
    const Tensor& tensor = next.tensors_.emplace_back(declaredType(i).dtype, shape);
    const size_t rowSize = elementCount(shape, axis + 1, shape.size());
    const size_t rowBytes = rowSize * itemSize(tensor.dtype());
    size_t at = 0;
    for (int64_t outer = 0; outer < elementCount(shape, 0, axis); ++outer) {
      for (const int64_t row : rows) {
        if (row < 0 || !isSized) {
          next.restart(i, at * rowSize, rowSize);
        } else {
          std::memcpy(tensor.data() + at * rowBytes, tensors_[i].data() + (outer * batch + row) * rowBytes,
                      rowBytes);
        }
        ++at;
      }
    }
  }
  tensors_ = std::move(next.tensors_);
  isBlank_ = false;
}

void RecurrentState::set(Vector<Tensor> tensors) {
  int64_t batch = kUnknown;
  for (size_t i = 0; i < count(); ++i) {
    const int64_t axis = declared_.leaves[i].batchAxis;
    const int64_t rows = axis < 0 ? batch : tensors[i].shape()[axis];
    if (!compatible({rows}, {batch})) {
      fail(ErrorCode::Shape, "{}: expected a batch of {}, got {}", nameOf(i), batch, rows);
    }
    batch = rows;
  }
  tensors_ = std::move(tensors);
  isBlank_ = false;
}

}  // namespace reflexarc
