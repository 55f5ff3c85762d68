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
constexpr int kTileVectors = kPanels * kPanelVectors;
constexpr int kUnroll = kFusesMultiplyAdd ? 8 : 4;
// Every multiply-add loads a weight, so the weights of a block must stay in the first-level cache.
constexpr int kBlockDepth = 128;
constexpr int kBlockRows = 32;
// The two kinds of tile are level at about 35% of zeros in Chromium, and at 50% in Node 20.
constexpr int kFewestZerosPercent = 42;
// Below these sizes, finding the zeros costs more than skipping them saves.
constexpr int kFewestRows = 8;
constexpr int kShortestRun = 64;
constexpr int kSampledRows = 4;

/// What is not zero in a stretch of up to kBlockDepth floats, and where.
struct Nonzeros {
  float values[kBlockDepth + kLanes];
  uint8_t positions[kBlockDepth + kUnroll];
  int count;
  /// Where its row of the output starts.
  float* output;
};

/// The lanes that a mask has.
struct alignas(2 * sizeof(Floats)) Lanes {
  uint8_t bytes[sizeof(Floats)];
  /// One to a byte.
  uint32_t positions;
};

constexpr auto kLanesOfMask = [] {
  std::array<Lanes, 1 << kLanes> table{};
  for (uint32_t mask = 0; mask < table.size(); ++mask) {
    for (uint32_t lane = 0, place = 0; lane < kLanes; ++lane) {
      if ((mask >> lane & 1) == 0) continue;
      table[mask].positions |= lane << 8 * place;
      for (uint32_t byte = 0; byte < kFloatBytes; ++byte)
        table[mask].bytes[place * kFloatBytes + byte] = lane * kFloatBytes + byte;
      ++place;
    }
  }
  return table;
}();

__attribute__((noinline)) void findNonzeros(const float* x, int length, Nonzeros& found) {
  uint8_t* positions = found.positions;
  float* values = found.values;
  uint32_t first = 0;
#pragma GCC unroll 1
  for (const float* end = x + length; x < end; advance(x, kLanes), first += kLanes * 0x01010101U) {
    const Floats four = load(x);
    const uint32_t mask = laneBits(four != Floats{});
    const uint32_t places = kLanesOfMask[mask].positions + first;
    store(values, pickBytes(four, kLanesOfMask[mask].bytes));
    std::memcpy(positions, &places, sizeof places);
    advance(positions, std::popcount(mask));
    advance(values, std::popcount(mask));
  }
  while (positions > found.positions && positions[-1] >= length) --positions;
  found.count = static_cast<int>(positions - found.positions);
}

/// A stretch of the depth, for some rows and kTileColumns columns.
struct Block {
  int firstRow;
  int endRow;
  const Nonzeros* nonzeros;
  bool isFirst;
  bool isLast;
};

/// Goes through a row's nonzeros, kUnroll at a time. With fused multiply-adds, loads of whatever width set
/// the pace, so one load brings several. Without them, older engines have no registers to spare for that.
class NonzeroReader {
 public:
  explicit NonzeroReader(const Nonzeros& nonzeros)
      : positions_(nonzeros.positions), values_(nonzeros.values) {}

  template <int Step>
  REFLEXARC_INLINE int position() {
    if constexpr (!kFusesMultiplyAdd) return positions_[Step];
    if constexpr (Step == 0) std::memcpy(&heldPositions_, positions_, sizeof heldPositions_);
    return static_cast<uint8_t>(heldPositions_ >> 8 * Step);
  }

  template <int Step>
  REFLEXARC_INLINE Floats value() {
    if constexpr (!kFusesMultiplyAdd) return splat(values_[Step]);
    if constexpr (Step % kLanes == 0) heldValues_ = load(values_ + Step);
    return splat(heldValues_[Step % kLanes]);
  }

  REFLEXARC_INLINE void moveOn() {
    advance(positions_, kUnroll);
    advance(values_, kUnroll);
  }

 private:
  const uint8_t* positions_;
  const float* values_;
  uint64_t heldPositions_ = 0;
  Floats heldValues_{};
};

/// Adds one nonzero's part to the sums, and tells whether it was the last.
template <int Step>
REFLEXARC_INLINE bool addStep(Floats (&sums)[kTileVectors], NonzeroReader& reader, int count,
                              const float* const (&panels)[kPanels]) {
  const int position = reader.position<Step>();
  const Floats x = reader.value<Step>();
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
  if constexpr (kFusesMultiplyAdd) settle(sums, kTileVectors);
  if constexpr (Step + 1 < kUnroll) {
    return count == Step + 1 || addStep<Step + 1>(sums, reader, count, panels);
  }
  return false;
}

REFLEXARC_INLINE void accumulate(Floats (&sums)[kTileVectors], const Nonzeros& nonzeros,
                                 const float* const (&panels)[kPanels]) {
  NonzeroReader reader(nonzeros);
  for (int count = nonzeros.count; count != 0; count -= kUnroll, reader.moveOn()) {
    if (addStep<0>(sums, reader, count, panels)) return;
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
  const auto [firstRow, endRow, all, isFirst, isLast] = block;
  const Nonzeros* nonzeros = all;
  for (int row = firstRow; row != endRow; ++row, advance(nonzeros, 1)) {
    float* waiting = nonzeros->output;
    advance(waiting, column);
    Floats sums[1][kTileVectors] = {};
    if (!isFirst) {
      for (int v = 0; v < kTileVectors; ++v) sums[0][v] = load(waiting + v * kLanes);
    }
    accumulate(sums[0], *nonzeros, panels);
    if (isLast) {
      TileRows<1>(product, operands, row).finish(column, kPanelWidth, sums);
    } else {
      for (int v = 0; v < kTileVectors; ++v) store(waiting + v * kLanes, sums[0][v]);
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
    for (int row = firstRow; row < endRow; ++row)
      nonzeros[row - firstRow].output = operands.output + product.outputOffsets[row];
    for (int done = 0; done < patches.depth();) {
      const int inRun = done % patches.run;
      const int length = std::min(kBlockDepth, patches.run - inRun);
      const float* left = operands.left + patches.tapOffsets[done / patches.run] + inRun;
      for (int row = firstRow; row < endRow; ++row) {
        findNonzeros(left + patches.rowOffsets[row], length, nonzeros[row - firstRow]);
      }
      const Block block{firstRow, endRow, nonzeros, done == 0, done + length == patches.depth()};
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
