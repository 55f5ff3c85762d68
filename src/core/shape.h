#pragma once

#include <cstdint>

#include "core/dtype.h"
#include "core/vector.h"

namespace reflexarc {

/// Sizes, axes, strides or permutations.
using Dims = Vector<int64_t>;
using Shape = Dims;

/// A size that is not known until a call.
inline constexpr int64_t kUnknown = -1;

bool isKnown(const Shape& shape);
/// kUnknown if a size is, unless another is zero. Throws `limit` for a count that no tensor can have.
int64_t elementCount(const Shape& shape);
/// The count over the axes from `begin` up to `end`.
int64_t elementCount(const Shape& shape, size_t begin, size_t end);
/// Throws `shape` for a negative size and `limit` past kMaxTensorBytes: safe on sizes from a file.
size_t byteCount(Dtype dtype, const Shape& shape);
/// Throws `limit` past kMaxRank.
void checkRank(const Shape& shape);

/// Whether the ranks agree, and the sizes wherever both are known.
bool compatible(const Shape& a, const Shape& b);
/// NumPy's rule; throws `shape`.
Shape broadcastShapes(const Shape& a, const Shape& b);
/// Row-major, in elements.
Dims stridesOf(const Shape& shape);
/// The strides that read `shape` as if it were broadcast to `target`.
Dims broadcastStrides(const Shape& shape, const Shape& target);
/// Counts a negative axis from the end; throws `shape` out of range.
int64_t normalizeAxis(int64_t axis, size_t rank);

/// begin, begin + 1, ..., end - 1.
Dims dimRange(int64_t begin, int64_t end);
Dims subDims(const Dims& dims, size_t begin, size_t end = SIZE_MAX);
Dims joinDims(Dims front, const Dims& back);
Dims insertDim(Dims dims, size_t at, int64_t value);
Dims eraseDim(Dims dims, size_t at);
/// dims[order[0]], dims[order[1]], ...
Dims pickDims(const Dims& dims, const Dims& order);
bool containsDim(const Dims& dims, int64_t value);
Dims invertPermutation(const Dims& permutation);

}  // namespace reflexarc
