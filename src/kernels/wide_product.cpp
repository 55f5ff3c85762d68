#include "kernels/wide_product.h"

// Tiles of a fixed size, since the blocked product of Eigen would allocate.
#include <Eigen/Core>
#include <algorithm>

namespace reflexarc::kernels {
namespace {

constexpr int kTileRows = 4;
constexpr int kTileColumns = 4;
constexpr int kLoneRowColumns = 16;
/// A lone row reads this many rows of the right matrix side by side, as streams that prefetch well.
constexpr int kLoneRowDepth = 8;
/// With kTileColumns, a quarter of a small first-level cache.
constexpr int kPanelDepth = 256;

template <class T>
struct Matrix {
  T* data;
  int stride;

  Matrix from(int row, int column) const { return {data + row * stride + column, stride}; }
};

/// Adds a product of `depth` terms to a tile of the output, which waits in registers.
template <int Rows, int Columns>
void addTile(Matrix<const double> left, Matrix<const double> right, int depth, Matrix<double> output) {
  using Row = Eigen::Array<double, Columns, 1>;
  Row sums[Rows];
  for (int row = 0; row < Rows; ++row) sums[row] = Row::Map(output.from(row, 0).data);
#pragma GCC unroll 1
  for (int k = 0; k < depth; ++k) {
    for (int row = 0; row < Rows; ++row)
      sums[row] += *left.from(row, k).data * Row::Map(right.from(k, 0).data);
  }
  for (int row = 0; row < Rows; ++row) Row::Map(output.from(row, 0).data) = sums[row];
}

/// Whole tiles. A panel of the right matrix is made adjacent first, since all rows pass over it.
void addTiles(Matrix<const double> left, Matrix<const double> right, int rows, int depth, int columns,
              Matrix<double> output) {
  using Row = Eigen::Array<double, kTileColumns, 1>;
  double panel[kPanelDepth * kTileColumns];
  for (int done = 0; done < depth && rows > 0; done += kPanelDepth) {
    const int count = std::min(kPanelDepth, depth - done);
    for (int column = 0; column < columns; column += kTileColumns) {
#pragma GCC unroll 1
      for (int k = 0; k < count; ++k)
        Row::Map(panel + k * kTileColumns) = Row::Map(right.from(done + k, column).data);
      for (int row = 0; row < rows; row += kTileRows) {
        addTile<kTileRows, kTileColumns>(left.from(row, done), {panel, kTileColumns}, count,
                                         output.from(row, column));
      }
    }
  }
}

void multiplyReals(const WideProductOf<int32_t>& size, Matrix<const double> left, Matrix<const double> right,
                   Matrix<double> output) {
  const int tiledRows = size.rows & -kTileRows;
  const int tiledColumns = size.columns & -kTileColumns;
  addTiles(left, right, tiledRows, size.depth, tiledColumns, output);
  for (int row = 0; row < size.rows; ++row) {
    for (int done = 0; done < size.depth; done += kLoneRowDepth) {
      const int count = std::min(kLoneRowDepth, size.depth - done);
      int column = row < tiledRows ? tiledColumns : 0;
      for (; column + kLoneRowColumns <= size.columns; column += kLoneRowColumns) {
        addTile<1, kLoneRowColumns>(left.from(row, done), right.from(done, column), count,
                                    output.from(row, column));
      }
#pragma GCC unroll 1
      for (; column < size.columns; ++column) {
        addTile<1, 1>(left.from(row, done), right.from(done, column), count, output.from(row, column));
      }
    }
  }
}

void multiplyIntegers(const WideProductOf<int32_t>& size, const uint64_t* left, const uint64_t* right,
                      uint64_t* output) {
  for (int row = 0; row < size.rows; ++row, output += size.columns) {
    for (int k = 0; k < size.depth; ++k, ++left) {
#pragma clang loop vectorize(disable) unroll(disable)
      for (int column = 0; column < size.columns; ++column)
        output[column] += *left * right[k * size.columns + column];
    }
  }
}

}  // namespace

void multiplyWidely(const WideProductOf<int32_t>& product, Operands operands, Items /*items*/) {
  const Dtype dtype = product.dtype;
  const int bytes = bytesOf(dtype);
  const int outputCount = product.rows * product.columns;
  for (int matrix = 0; matrix < product.matrixCount; ++matrix) {
    auto* room = bytes == sizeof(Wide) ? nullptr : static_cast<Wide*>(operands[3]);
    const auto widened = [&](const Strided& factor, int count) -> void* {
      uint8_t* stored = bytesAt(operands, factor.operand) + factor.offsetAt(product.matrices, matrix, 0);
      if (bytes == sizeof(Wide)) return stored;
      loadWide(dtype, stored, bytes, count, room);
      room += count;
      return room - count;
    };
    const void* left = widened(product.left, product.rows * product.depth);
    const void* right = widened(product.right, product.depth * product.columns);
    void* stored = bytesAt(operands, 2) + matrix * outputCount * bytes;
    void* output = std::memset(bytes == sizeof(Wide) ? stored : room, 0, outputCount * sizeof(Wide));
    if (isFloat(dtype)) {
      multiplyReals(product, {static_cast<const double*>(left), product.depth},
                    {static_cast<const double*>(right), product.columns},
                    {static_cast<double*>(output), product.columns});
    } else {
      multiplyIntegers(product, static_cast<const uint64_t*>(left), static_cast<const uint64_t*>(right),
                       static_cast<uint64_t*>(output));
    }
    if (output != stored) storeWide(room, isFloat(dtype), outputCount, dtype, stored, bytes);
  }
}

}  // namespace reflexarc::kernels
