#include "graph/kernel.h"

#include "core/error.h"
#include "kernels/copy.h"

namespace reflexarc {

static_assert(kernels::kOperationCount <= 64, "OperationSets has a bit for each");

Kernel& Kernel::addWords(const void* words, size_t count) {
  const auto* first = static_cast<const int64_t*>(words);
  parameters.insert(parameters.end(), first, first + count);
  return *this;
}

kernels::Operation Kernel::onLanes(kernels::Operation operation) {
  operations.lanes |= uint64_t{1} << indexOf(operation);
  return operation;
}

kernels::Operation Kernel::onElements(kernels::Operation operation, Dtype dtype) {
  (isFloat(dtype) ? operations.reals : operations.integers) |= uint64_t{1} << indexOf(operation);
  return operation;
}

Layout Layout::rowMajor(const Shape& shape) { return {shape, stridesOf(shape)}; }

Layout Layout::along(const Dims& axes, int64_t start) const {
  return {pickDims(shape, axes), pickDims(strides, axes), start};
}

Layout Layout::between(size_t firstAxis, size_t endAxis, int64_t start) const {
  return {subDims(shape, firstAxis, endAxis), subDims(strides, firstAxis, endAxis), start};
}

void mergeAxes(std::span<Layout> layouts) {
  const Shape& shape = layouts[0].shape;
  size_t kept = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t size = shape[axis];
    if (size == 1) continue;
    bool merges = kept > 0;
    for (const Layout& layout : layouts)
      merges = merges && layout.strides[kept - 1] == layout.strides[axis] * size;
    if (!merges) ++kept;
    for (Layout& layout : layouts) {
      layout.shape[kept - 1] = merges ? layout.shape[kept - 1] * size : size;
      layout.strides[kept - 1] = layout.strides[axis];
    }
  }
  for (Layout& layout : layouts) {
    layout.shape.resize(kept);
    layout.strides.resize(kept);
  }
}

kernels::GridOf<int64_t> gridOf(const Shape& shape) {
  if (shape.size() > kernels::kMaxAxes) fail(ErrorCode::Limit, "a step over {} has too many axes", shape);
  kernels::GridOf<int64_t> grid;
  for (size_t i = 0; i < shape.size(); ++i) grid.sizes[i] = shape[shape.size() - 1 - i];
  if (shape.size() > 2) grid.planes = elementCount(shape, 0, shape.size() - 2);
  return grid;
}

kernels::StridedOf<int64_t> stridedOf(const Layout& layout, size_t operand, size_t itemBytes) {
  const auto scale = static_cast<int64_t>(itemBytes);
  kernels::StridedOf<int64_t> strided{static_cast<int64_t>(operand), layout.offset * scale};
  const size_t rank = layout.strides.size();
  for (size_t i = 0; i < rank && i < kernels::kMaxAxes; ++i)
    strided.strides[i] = layout.strides[rank - 1 - i] * scale;
  return strided;
}

void addOffsets(Kernel& kernel, const Layout& layout) {
  constexpr int64_t kMostOffsets = 1 << 22;
  if (elementCount(layout.shape) > kMostOffsets)
    fail(ErrorCode::Limit, "a window of {} has too many taps", layout.shape);
  Dims& words = kernel.parameters;
  const size_t first = words.size();
  words.push_back(layout.offset);
  for (size_t axis = layout.shape.size(); axis-- > 0;) {
    const size_t block = words.size() - first;
    for (size_t at = block; at < block * layout.shape[axis]; ++at)
      words.push_back(words[first + at - block] + layout.strides[axis]);
  }
}

Kernel copyKernel(Dtype dtype, size_t inputCount) {
  Kernel kernel{kernels::Routine::Copy};
  kernel.add(
      kernels::CopyOf<int64_t>{0, static_cast<int64_t>(itemSize(dtype)), static_cast<int64_t>(inputCount)});
  return kernel;
}

void addCopy(Kernel& kernel, size_t input, const Layout& source, const Layout& target) {
  if (elementCount(source.shape) == 0) return;
  auto& head = *reinterpret_cast<kernels::CopyOf<int64_t>*>(kernel.parameters.data());
  ++head.partCount;
  Layout pair[] = {source, target};
  mergeAxes(pair);
  // A transpose runs in tiles when the source's adjacent axis gives the rows.
  const size_t rank = pair[0].shape.size();
  for (size_t axis = 0; axis + 2 < rank; ++axis) {
    if (pair[0].strides[axis] != 1) continue;
    const Dims order = insertDim(eraseDim(dimRange(0, static_cast<int64_t>(rank)), axis), rank - 2,
                                 static_cast<int64_t>(axis));
    for (Layout& layout : pair)
      layout = {pickDims(layout.shape, order), pickDims(layout.strides, order), layout.offset};
    break;
  }
  kernel.add(kernels::CopiedPartOf<int64_t>{gridOf(pair[0].shape), stridedOf(pair[0], input, head.itemBytes),
                                            stridedOf(pair[1], head.output, head.itemBytes)});
}

}  // namespace reflexarc
