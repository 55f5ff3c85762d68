#pragma once

#include <cstddef>
#include <cstdint>

// How kernels find their operands. They read up to kStoragePadding bytes past the last element.
namespace reflexarc::kernels {

inline constexpr int kFloatBytes = sizeof(float);
/// The rank of a tensor, and the axes that packing splits off.
inline constexpr int kMaxAxes = 10;

/// The axes of a loop nest, innermost first: columns, rows, and then those that count planes.
struct Grid {
  int planes = 1;
  int32_t sizes[kMaxAxes] = {1, 1};

  int columns() const { return sizes[0]; }
  int rows() const { return sizes[1]; }
};

/// Rows and columns in memory. Strides count bytes.
struct Plane {
  uint8_t* data;
  int32_t rowStride;
  int32_t columnStride;

  uint8_t* at(ptrdiff_t row, ptrdiff_t column = 0) const {
    return data + row * rowStride + column * columnStride;
  }
};

/// One of a step's buffers, laid over a Grid. The offset and strides count bytes.
struct Strided {
  int buffer = 0;
  int32_t offset = 0;
  int32_t strides[kMaxAxes] = {};

  Plane plane(void* const* buffers, const Grid& grid, int index) const {
    uint8_t* data = static_cast<uint8_t*>(buffers[buffer]) + offset;
    for (int axis = 2; index > 0; ++axis) {
      data += static_cast<ptrdiff_t>(index % grid.sizes[axis]) * strides[axis];
      index /= grid.sizes[axis];
    }
    return {data, strides[1], strides[0]};
  }
};

/// Where the rows of an operand lie. Row `i` is `taps` runs of `run` adjacent floats, and run `t` starts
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
