#include <algorithm>
#include <array>
#include <bit>

#include "kernels/tiles.h"

// After a ReLU, half or more of a row is zero. Each row then takes only the weights that it needs.
namespace reflexarc::kernels {
namespace {

using namespace simd;

constexpr int kPanels = 4;
constexpr int kTileColumns = kPanels * kPanelWidth;
constexpr int kUnroll = 4;
// Every multiply-add loads a weight, so the weights of a block must stay in the first-level cache.
constexpr int kBlockDepth = 128;
constexpr int kBlockRows = 32;
// The two kinds of tile are level at about 35% of zeros in Chromium, and at 50% in Node 20.
constexpr int kFewestZerosPercent = 42;
// Below these sizes, finding the zeros costs more than skipping them saves.
constexpr int kFewestRows = 8;
constexpr int kShortestRun = 64;
constexpr int kSampledRows = 4;

/// Where a stretch of up to kBlockDepth floats is not zero.
struct Nonzeros {
  int count;
  uint8_t positions[kBlockDepth + kLanes];
};

/// For each mask of lanes, the lanes that it has, one to a byte.
constexpr auto kLanesOfMask = [] {
  std::array<uint32_t, 1 << kLanes> table{};
  for (uint32_t mask = 0; mask < table.size(); ++mask) {
    for (uint32_t lane = kLanes; lane-- > 0;) {
      if (mask >> lane & 1) table[mask] = table[mask] << 8 | lane;
    }
  }
  return table;
}();

__attribute__((noinline)) void findNonzeros(const float* x, int length, Nonzeros& found) {
  uint8_t* next = found.positions;
  uint32_t first = 0;
#pragma GCC unroll 1
  for (int at = 0; at < length; at += kLanes, first += kLanes * 0x01010101U) {
    const uint32_t mask = laneBits(load(x + at) != Floats{});
    const uint32_t positions = kLanesOfMask[mask] + first;
    std::memcpy(next, &positions, sizeof positions);
    next += std::popcount(mask);
  }
  while (next > found.positions && next[-1] >= length) --next;
  found.count = static_cast<int>(next - found.positions);
}

/// A stretch of the depth, for some rows and kTileColumns columns.
struct Block {
  int firstRow;
  int endRow;
  const Nonzeros* nonzeros;
  const float* left;
  bool isFirst;
  bool isLast;
};

/// Adds one nonzero's part to the sums, and tells whether it was the last.
template <int Step>
REFLEXARC_INLINE bool addStep(Floats (&sums)[kPanelVectors * kPanels], const uint8_t* positions, int count,
                              const float* left, const float* const (&panels)[kPanels]) {
  const int position = positions[Step];
  const Floats x = splat(left[position]);
  const auto addPanel = [&](int panel) {
    const float* weights = panels[panel];
    advance(weights, position * kPanelWidth);
    Floats* sum = sums + panel * kPanelVectors;
    for (int v = 0; v < kPanelVectors; ++v) sum[v] = multiplyAdd(x, load(weights + v * kLanes), sum[v]);
  };
  addPanel(0);
  addPanel(1);
  if (splitsStep(sums, count)) return true;
  addPanel(2);
  addPanel(3);
  if constexpr (Step + 1 < kUnroll) {
    return count == Step + 1 || addStep<Step + 1>(sums, positions, count, left, panels);
  }
  return false;
}

REFLEXARC_INLINE void accumulate(Floats (&sums)[kPanelVectors * kPanels], const Nonzeros& nonzeros,
                                 const float* left, const float* const (&panels)[kPanels]) {
  const uint8_t* positions = nonzeros.positions;
  advance(left, 0);
  for (int count = nonzeros.count; count != 0; count -= kUnroll) {
    if (addStep<0>(sums, positions, count, left, panels)) return;
    positions += kUnroll;
    __asm__("" : "+r"(positions));
  }
}

/// Between blocks, the sums wait in the output.
__attribute__((noinline)) void multiplyBlock(const Product& product, const Matrices& operands,
                                             const Block& block, const float* packed, int column) {
  const float* panels[kPanels];
  for (int panel = 0; panel < kPanels; ++panel) {
    panels[panel] = packed;
    advance(panels[panel], panel * kPanelWidth * product.patches.depth());
  }
  for (int row = block.firstRow; row < block.endRow; ++row) {
    float* waiting = operands.output + product.outputOffsets[row] + column;
    Floats sums[1][kPanelVectors * kPanels] = {};
    if (!block.isFirst) {
      for (int v = 0; v < kPanelVectors * kPanels; ++v) sums[0][v] = load(waiting + v * kLanes);
    }
    accumulate(sums[0], block.nonzeros[row - block.firstRow], block.left + product.patches.rowOffsets[row],
               panels);
    if (block.isLast) {
      TileRows<1>(product, operands, row).finish(column, kPanelWidth, sums);
    } else {
      for (int v = 0; v < kPanelVectors * kPanels; ++v) store(waiting + v * kLanes, sums[0][v]);
    }
  }
}

/// Judged from the middle run of a few rows.
bool hasEnoughZeros(const Patches& patches, const float* left, int begin, int end) {
  Ints zeros{};
  const int length = patches.run & -kLanes;
  for (int sample = 0; sample < kSampledRows; ++sample) {
    const int row = begin + (end - begin) * (2 * sample + 1) / (2 * kSampledRows);
    const float* x = left + patches.rowOffsets[row] + patches.tapOffsets[patches.taps / 2];
#pragma GCC unroll 1
    for (int at = 0; at < length; at += kLanes) zeros -= load(x + at) == Floats{};
  }
  return 100 * sumLanes(toFloats(zeros))[0] >=
         kFewestZerosPercent * kSampledRows * static_cast<float>(length);
}

}  // namespace

int multiplySparseRows(const Product& product, const Matrices& operands, int begin, int end) {
  const Patches& patches = product.patches;
  if (end - begin < kFewestRows || patches.run < kShortestRun ||
      !hasEnoughZeros(patches, operands.left, begin, end))
    return 0;
  const int columns = product.columns & -kTileColumns;
  Nonzeros nonzeros[kBlockRows];
  for (int firstRow = begin; firstRow < end; firstRow += kBlockRows) {
    const int endRow = std::min(firstRow + kBlockRows, end);
    for (int done = 0; done < patches.depth();) {
      const int inRun = done % patches.run;
      const int length = std::min(kBlockDepth, patches.run - inRun);
      const float* left = operands.left + patches.tapOffsets[done / patches.run] + inRun;
      for (int row = firstRow; row < endRow; ++row) {
        findNonzeros(left + patches.rowOffsets[row], length, nonzeros[row - firstRow]);
      }
      const Block block{firstRow, endRow, nonzeros, left, done == 0, done + length == patches.depth()};
      for (int column = 0; column < columns; column += kTileColumns) {
        const float* packed = operands.packed + column * patches.depth() + done * kPanelWidth;
        multiplyBlock(product, operands, block, packed, column);
      }
      done += length;
    }
  }
  return columns;
}

}  // namespace reflexarc::kernels
