#include "kernels/tiles.h"

namespace reflexarc::kernels {
namespace {

using namespace simd;

__attribute__((noinline)) void weighTaps(const Product& product, const Matrices& operands, int firstRow) {
  const Patches patches = product.patches;
  const TileRows<kTileRows> rows(product, operands, firstRow);
  for (int column = 0; column < rows.columns; column += kPanelWidth) {
    Floats sums[kTileRows][kPanelVectors] = {};
    const float* weights = operands.packed + column;
    const int32_t* tap = patches.tapOffsets;
    do {
      for (int row = 0; row < kTileRows; ++row) {
        const float* x = rows.left[row];
        advance(x, *tap + column);
        for (int v = 0; v < kPanelVectors; ++v)
          sums[row][v] = multiplyAdd(load(x + v * kLanes), load(weights + v * kLanes), sums[row][v]);
      }
      advance(weights, rows.columns);
    } while (++tap != patches.tapOffsets + patches.taps);
    rows.finish(column, 0, sums);
  }
}

}  // namespace

void multiplyDepthwise(const ProductOf<int32_t>& product, Operands operands, Items items) {
  for (RowBlocks blocks(product, operands, items); blocks.next();) {
    for (int row = 0; row < blocks.block.patches.rows; row += kTileRows)
      weighTaps(blocks.block, blocks.starts, row);
  }
}

}  // namespace reflexarc::kernels
