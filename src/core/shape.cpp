#include "core/shape.h"

#include <algorithm>

#include "core/error.h"
#include "core/limits.h"

namespace reflexarc {

bool isKnown(const Shape& shape) { return !containsDim(shape, kUnknown); }

int64_t elementCount(const Shape& shape) { return elementCount(shape, 0, shape.size()); }

int64_t elementCount(const Shape& shape, size_t begin, size_t end) {
  // Zeros stay out of the product, so that the strides of an empty tensor cannot overflow either.
  constexpr int64_t kMaxCount = int64_t{1} << 59;
  int64_t count = 1;
  bool empty = false;
  bool unknown = false;
  for (size_t axis = begin; axis < end; ++axis) {
    const int64_t size = shape[axis];
    empty |= size == 0;
    unknown |= size < 0;
    if (size <= 0) continue;
    // Dividing is slow, and two small numbers need none.
    if ((size | count) >> 29 != 0 && size > kMaxCount / count)
      fail(ErrorCode::Limit, "shape {} has too many elements", shape);
    count *= size;
  }
  if (empty) return 0;
  return unknown ? kUnknown : count;
}

size_t byteCount(Dtype dtype, const Shape& shape) {
  for (const int64_t size : shape) {
    if (size < 0) fail(ErrorCode::Shape, "shape {} has an unknown or negative size", shape);
  }
  const int64_t bytes = elementCount(shape) * static_cast<int64_t>(itemSize(dtype));
  if (bytes > kMaxTensorBytes) fail(ErrorCode::Limit, "{}{} needs {} bytes, past 2 GiB", dtype, shape, bytes);
  return static_cast<size_t>(bytes);
}

void checkRank(const Shape& shape) {
  if (shape.size() > kMaxRank) {
    fail(ErrorCode::Limit, "rank {} is past the limit of {}", shape.size(), kMaxRank);
  }
}

bool compatible(const Shape& a, const Shape& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](int64_t x, int64_t y) { return x == y || x == kUnknown || y == kUnknown; });
}

Shape broadcastShapes(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  for (size_t i = 0; i < shorter.size(); ++i) {
    int64_t& size = result[result.size() - shorter.size() + i];
    if (shorter[i] == 1 || shorter[i] == size) continue;
    if (size == 1 || size == kUnknown) {
      size = shorter[i];
    } else if (shorter[i] != kUnknown) {
      fail(ErrorCode::Shape, "shapes {} and {} do not broadcast", a, b);
    }
  }
  return result;
}

Dims stridesOf(const Shape& shape) {
  Dims strides = shape;
  if (!strides.empty()) strides.back() = 1;
  for (size_t axis = shape.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return strides;
}

Dims broadcastStrides(const Shape& shape, const Shape& target) {
  Dims strides = stridesOf(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) strides[axis] = 0;
  }
  return joinDims(Dims(target.size() - shape.size(), 0), strides);
}

int64_t normalizeAxis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count)
    fail(ErrorCode::Shape, "axis {} is out of range for rank {}", axis, rank);
  return axis < 0 ? axis + count : axis;
}

Dims dimRange(int64_t begin, int64_t end) {
  Dims dims;
  for (int64_t value = begin; value < end; ++value) dims.push_back(value);
  return dims;
}

Dims subDims(const Dims& dims, size_t begin, size_t end) {
  end = std::min(end, dims.size());
  return {dims.data() + std::min(begin, end), dims.data() + end};
}

Dims joinDims(Dims front, const Dims& back) {
  for (const int64_t value : back) front.push_back(value);
  return front;
}

Dims insertDim(Dims dims, size_t at, int64_t value) {
  dims.insert(dims.begin() + static_cast<ptrdiff_t>(at), value);
  return dims;
}

Dims eraseDim(Dims dims, size_t at) {
  dims.erase(dims.begin() + static_cast<ptrdiff_t>(at));
  return dims;
}

Dims pickDims(const Dims& dims, const Dims& order) {
  Dims picked = order;
  for (int64_t& at : picked) at = dims[at];
  return picked;
}

bool containsDim(const Dims& dims, int64_t value) {
  return std::find(dims.begin(), dims.end(), value) != dims.end();
}

Dims invertPermutation(const Dims& permutation) {
  Dims inverse = permutation;
  for (size_t i = 0; i < permutation.size(); ++i) inverse[permutation[i]] = static_cast<int64_t>(i);
  return inverse;
}

}  // namespace reflexarc
