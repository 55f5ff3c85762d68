#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/routines.h"

// How kernels find their operands. They read up to kStoragePadding bytes past the last element.
namespace reflexarc::kernels {

inline constexpr int kFloatBytes = sizeof(float);
/// The patches of a tensor of the highest rank have this many.
inline constexpr int kMaxAxes = 14;

/// The axes of a loop nest, innermost first: columns, rows, and then those that count planes.
template <class Word>
struct GridOf {
  Word planes = 1;
  Word sizes[kMaxAxes] = {1, 1};

  Word columns() const { return sizes[0]; }
  Word rows() const { return sizes[1]; }
};
using Grid = GridOf<int32_t>;

/// Rows and columns in memory. Strides count bytes.
struct Plane {
  uint8_t* data;
  int32_t rowStride;
  int32_t columnStride;

  uint8_t* at(ptrdiff_t row, ptrdiff_t column = 0) const {
    return data + row * rowStride + column * columnStride;
  }
};

/// One of a step's operands, laid over a Grid. The offset and strides count bytes, unless a kernel says
/// floats.
template <class Word>
struct StridedOf {
  Word operand = 0;
  Word offset = 0;
  Word strides[kMaxAxes] = {};

  /// Of position `index`, counted through the axes from `axis` outward.
  ptrdiff_t offsetAt(const Grid& grid, int index, int axis) const {
    ptrdiff_t at = offset;
    for (; index > 0; ++axis) {
      at += static_cast<ptrdiff_t>(index % grid.sizes[axis]) * strides[axis];
      index /= grid.sizes[axis];
    }
    return at;
  }

  Plane plane(Operands operands, const Grid& grid, int index) const {
    return {bytesAt(operands, operand) + offsetAt(grid, index, 2), strides[1], strides[0]};
  }
};
using Strided = StridedOf<int32_t>;

/// The offsets of `count` positions of a grid, from position `first` in row-major order.
void listOffsets(const Grid& grid, const Strided& strided, int first, int count, int32_t* offsets);

/// Where some rows of an operand lie. Row `i` is `taps` runs of `run` adjacent floats, and run `t` starts
/// at `rowOffsets[i] + tapOffsets[t]`. That describes a matrix, a slice or a transpose of its outer axes,
/// and the patches of a convolution, without a copy. Offsets count floats.
struct Patches {
  int rows = 0;
  int taps = 1;
  int run = 0;
  const int32_t* rowOffsets = nullptr;
  const int32_t* tapOffsets = nullptr;

  int depth() const { return taps * run; }
};

}  // namespace reflexarc::kernels
