#include "models/tflite/tensor_data.h"

#include <algorithm>

#include "core/error.h"
#include "core/limits.h"

namespace reflexarc::tflite {
namespace {

[[noreturn]] void failMisfit(const TensorInfo& info) {
  fail(ErrorCode::Format, "the {} bytes of \"{}\" do not fit its shape {}", info.data.size(), info.name,
       info.shape);
}

/// Spreads the values of a sparse tensor. Its axes, and then those of its blocks, are walked in a stated
/// order, and each is either dense or lists its indices as compressed rows do.
class Densifier {
 public:
  Densifier(const TensorInfo& info, const Tensor& dense) : info_(info), dense_(dense), rest_(info.data) {
    const Vector<FlatTable> levels = info.sparsity.tables(2);
    const Dims order = info.sparsity.integers<int32_t>(0);
    const Dims blocked = info.sparsity.integers<int32_t>(1);
    const int64_t rank = std::ssize(info.shape);
    if (levels.size() != order.size() || std::ssize(order) != rank + std::ssize(blocked) ||
        order.size() > 2 * kMaxRank)
      failMisfit(info);
    Dims strides = stridesOf(info.shape);
    for (int64_t block = 0; block < std::ssize(blocked); ++block) {
      const size_t level = std::ranges::find(order, rank + block) - order.begin();
      if (blocked[block] < 0 || blocked[block] >= rank || level == order.size()) failMisfit(info);
      const int64_t size = levels[level].scalar<int32_t>(1);
      strides.push_back(strides[blocked[block]]);
      if (size < 1 || size * strides.back() > static_cast<int64_t>(dense.size())) failMisfit(info);
      strides[blocked[block]] *= size;
    }
    for (size_t at = 0; at < levels.size(); ++at) {
      if (order[at] < 0 || order[at] >= std::ssize(strides)) failMisfit(info);
      const FlatTable& level = levels[at];
      levels_.push_back({level.flag(0), level.scalar<int32_t>(1), strides[order[at]], indicesOf(level, 2),
                         indicesOf(level, 4)});
    }
    visitsLeft_ = 2 * static_cast<int64_t>(levels.size() + 1) * static_cast<int64_t>(dense.size());
    walk(0, 0, 0);
  }

 private:
  struct Level {
    bool isSparse;
    int64_t size;
    int64_t stride;
    Dims segments;
    Dims indices;
  };

  /// A union of vectors of three widths: its type, and in the next field its table.
  static Dims indicesOf(const FlatTable& level, size_t field) {
    const FlatTable vector = level.table(field + 1);
    const auto type = level.scalar<uint8_t>(field);
    return type == 1   ? vector.integers<int32_t>(0)
           : type == 2 ? vector.integers<uint16_t>(0)
                       : vector.integers<uint8_t>(0);
  }

  /// `row` counts the entries of the level before.
  void walk(size_t depth, int64_t row, int64_t offset) {
    if (--visitsLeft_ < 0 || offset < 0 || offset >= static_cast<int64_t>(dense_.size()) || row > INT32_MAX)
      failMisfit(info_);
    if (depth == levels_.size()) {
      const size_t width = itemSize(dense_.dtype());
      std::ranges::copy(takeBytes(rest_, width), dense_.data() + offset * width);
      return;
    }
    const Level& level = levels_[depth];
    if (!level.isSparse) {
      for (int64_t at = 0; at < level.size; ++at)
        walk(depth + 1, row * level.size + at, offset + at * level.stride);
      return;
    }
    if (row + 1 >= std::ssize(level.segments) || level.segments[row] < 0 ||
        level.segments[row + 1] > std::ssize(level.indices))
      failMisfit(info_);
    for (int64_t at = level.segments[row]; at < level.segments[row + 1]; ++at) {
      walk(depth + 1, at, offset + level.indices[at] * level.stride);
    }
  }

  const TensorInfo& info_;
  const Tensor& dense_;
  Bytes rest_;
  Vector<Level> levels_;
  int64_t visitsLeft_ = 0;
};

}  // namespace

Tensor decodeConstant(const TensorInfo& info) {
  const Dtype dtype = *tensorflow::storedDtype(info.dataType);
  if (std::ranges::any_of(info.shape, [](int64_t size) { return size < 0; })) failMisfit(info);
  const Shape shape = tensorflow::isComplex(info.dataType) ? joinDims(info.shape, {2}) : info.shape;
  const size_t bytes = byteCount(dtype, shape);
  if (!info.sparsity && info.data.size() < (info.hasFourBits ? (bytes + 1) / 2 : bytes)) failMisfit(info);
  Tensor tensor = Tensor::zeros(dtype, shape);
  uint8_t* data = tensor.data();
  if (info.sparsity) {
    const Densifier spread(info, tensor);
  } else if (info.hasFourBits) {
    for (size_t at = 0; at < bytes; ++at) data[at] = (((info.data[at / 2] >> (at % 2 * 4)) & 15) ^ 8) - 8;
  } else {
    std::copy_n(info.data.begin(), bytes, data);
  }
  if (dtype == Dtype::Bool)
    std::replace_if(
        data, data + bytes, [](uint8_t flag) { return flag > 1; }, 1);
  return tensor;
}

Tensor dequantize(const Tensor& integers, const Quantization& quantization) {
  const size_t channels = quantization.scales.size();
  const size_t run = channels == 1 ? integers.size() : stridesOf(integers.shape())[quantization.axis];
  Tensor reals(Dtype::Float32, integers.shape());
  for (size_t at = 0; at < integers.size(); ++at) {
    const size_t channel = at / run % channels;
    const double steps = integers.real(at) - static_cast<double>(quantization.zeroPoints[channel]);
    reals.data<float>()[at] = static_cast<float>(steps * quantization.scales[channel]);
  }
  return reals;
}

}  // namespace reflexarc::tflite
