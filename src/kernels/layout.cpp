#include "kernels/layout.h"

#include <algorithm>

namespace reflexarc::kernels {

void listOffsets(const Grid& grid, const Strided& strided, int first, int count, int32_t* offsets) {
  int column = 0;
  int row = 0;
  int plane = 0;
  if (first > 0) {
    column = first % grid.columns();
    row = first / grid.columns() % grid.rows();
    plane = first / grid.columns() / grid.rows();
  }
  const int32_t columnStride = strided.strides[0];
  for (; count > 0; ++plane, row = 0) {
    const auto start = static_cast<int32_t>(strided.offsetAt(grid, plane, 2));
    for (; count > 0 && row < grid.rows(); ++row, column = 0) {
      const int end = column + std::min(grid.columns() - column, count);
      const int32_t rowStart = start + row * strided.strides[1];
      count -= end - column;
#pragma GCC unroll 1
      for (; column < end; ++column) *offsets++ = rowStart + column * columnStride;
    }
  }
}

}  // namespace reflexarc::kernels
