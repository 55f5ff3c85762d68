#pragma once

#include <algorithm>

#include "kernels/product.h"
#include "kernels/simd.h"

// What the kinds of product share. A tile is `Rows` rows by `Panels` panels, held in registers.
namespace reflexarc::kernels {

/// A block of a product's rows.
struct Product {
  int columns;
  Patches patches;
  const int32_t* residualOffsets;
  const int32_t* outputOffsets;
  bool relu;
};

/// Where the operands of one matrix start.
struct Matrices {
  const float* left;
  const float* packed;
  const float* bias;
  const float* residual;
  float* output;
  bool canSkipZeros;
};

inline constexpr int kPanelVectors = kPanelWidth / simd::kLanes;
/// The columns of a tile of one row.
inline constexpr int kWideTileColumns = 4 * kPanelWidth;
inline constexpr int kMostBlockRows = 512;

/// Hides a pointer's history, so that the compiler folds constant offsets into its loads.
template <class Element>
REFLEXARC_INLINE void advance(Element*& pointer, int elements) {
  pointer += elements;
  __asm__("" : "+r"(pointer));
}

/// Has the compiler work the first `count` sums out here, and not after a later test.
REFLEXARC_INLINE void settle([[maybe_unused]] simd::Floats* sums, [[maybe_unused]] int count) {
#ifdef __wasm__
  for (int v = 0; v < count; ++v) __asm__ volatile("" : "+r"(sums[v]));
#endif
}

/// Never true, but neither the compiler nor the engine can know. Older engines do all the loads of a block of
/// code before its first addition, and nine loads do not fit beside eight sums: a test ends the block.
REFLEXARC_INLINE bool splitsStep(simd::Floats (&sums)[4 * kPanelVectors], int count) {
  // Keeps the first half ahead of the test. With fused multiply-adds that costs more than it saves.
  if (!simd::kFusesMultiplyAdd) settle(sums, 2 * kPanelVectors);
#ifdef __wasm__
  __asm__ volatile("" : "+r"(count));
#endif
  return count == 0;
}

/// Adds the steps along the depth from `Step` up to `Steps`, and tells whether that made `count` of them. The
/// test after each also keeps compilers from gathering the loads of all at the top, which would spill them.
template <int Step, int Steps, int Rows, int Panels>
REFLEXARC_INLINE bool addSteps(simd::Floats (&sums)[Rows][kPanelVectors * Panels], const float* (&left)[Rows],
                               const float* (&weights)[Panels], int count, simd::Floats ahead) {
  using namespace simd;
  // One row loads a weight for each multiply-add, so loads set its pace, and it takes its own four at a time.
  constexpr bool kReadsAhead = Rows == 1 && Steps == kLanes;
#pragma GCC unroll 4
  for (int row = 0; row < Rows; ++row) {
    const Floats x = splat(kReadsAhead ? ahead[Step] : left[row][Step]);
#pragma GCC unroll 8
    for (int v = 0; v < kPanelVectors * Panels; ++v) {
      if constexpr (Panels == 4 && !kFusesMultiplyAdd) {
        if (v == 4 && splitsStep(sums[row], count)) return true;
      }
      const Floats weight =
          load(weights[v / kPanelVectors] + Step * kPanelWidth + v % kPanelVectors * kLanes);
      sums[row][v] = multiplyAdd(x, weight, sums[row][v]);
    }
  }
  if constexpr (kFusesMultiplyAdd) {
    for (auto& row : sums) settle(row, kPanelVectors * Panels);
  }
  if constexpr (Step + 1 < Steps) {
    return count == Step + 1 || addSteps<Step + 1, Steps, Rows, Panels>(sums, left, weights, count, ahead);
  }
  return false;
}

/// Adds `count` steps along the depth to a tile.
template <int Rows, int Panels>
REFLEXARC_INLINE void accumulateTile(simd::Floats (&sums)[Rows][kPanelVectors * Panels],
                                     const float* (&left)[Rows], const float* (&weights)[Panels], int count) {
  // Longer pays only for a full tile, and only where no register holds a product on its way.
  constexpr int kUnroll = simd::kFusesMultiplyAdd && Rows * Panels == 4 ? 4 : 2;
  do {
    if (addSteps<0, kUnroll, Rows, Panels>(sums, left, weights, count, simd::load(left[0]))) return;
    for (auto& pointer : left) advance(pointer, kUnroll);
    for (auto& pointer : weights) advance(pointer, kUnroll * kPanelWidth);
  } while ((count -= kUnroll) != 0);
}

/// Calls `body(address, v)` for each vector in a row of a tile, whose panels are `gap` columns apart. The
/// engine adds a constant offset for nothing, but each other one costs an instruction.
template <int Vectors, class Element, class Body>
REFLEXARC_INLINE void eachVectorOf(Element* row, int column, int gap, Body body) {
#pragma GCC unroll 4
  for (int v = 0; v < Vectors; v += kPanelVectors) {
    advance(row, v == 0 ? column : gap);
    body(row, v);
    body(row + simd::kLanes, v + 1);
  }
}

/// Stores the first `count` columns of each row of a panel.
void storePanelPart(float* const* outputs, const simd::Floats* sums, int rows, int column, int count);

/// The rows of some tiles: where they start, and what becomes of their sums. Rows past the block's last
/// repeat it.
template <int Rows>
struct TileRows {
  const float* left[Rows];
  const float* residuals[Rows];
  float* outputs[Rows];
  const float* bias;
  bool hasResidual;
  bool relu;
  int columns;

  REFLEXARC_INLINE TileRows(const Product& product, const Matrices& operands, int first)
      : bias(operands.bias),
        hasResidual(operands.residual != nullptr),
        relu(product.relu),
        columns(product.columns) {
    for (int i = 0; i < Rows; ++i) {
      const int row = i == 0 ? first : std::min(first + i, product.patches.rows - 1);
      left[i] = operands.left + product.patches.rowOffsets[row];
      residuals[i] = hasResidual ? operands.residual + product.residualOffsets[row] : nullptr;
      outputs[i] = operands.output + product.outputOffsets[row];
    }
  }

  /// Adds the bias and the residual to a tile, applies ReLU, and stores it. Its panels are `gap` columns
  /// apart.
  template <int Vectors>
  REFLEXARC_INLINE void finish(int column, int gap, simd::Floats (&sums)[Rows][Vectors]) const {
    using namespace simd;
    const auto eachVector = [&](auto* row, auto body) { eachVectorOf<Vectors>(row, column, gap, body); };
    if (bias) {
      eachVector(bias, [&](const float* at, int v) {
        for (auto& sum : sums) sum[v] += load(at);
      });
    }
    for (int row = 0; hasResidual && row < Rows; ++row)
      eachVector(residuals[row], [&](const float* at, int v) { sums[row][v] += load(at); });
    if (relu) {
      for (auto& row : sums) {
        for (Floats& sum : row) sum = atLeast(sum, Floats{});
      }
    }
    // Only a tile of one panel can hold the end of a row.
    if (Vectors == kPanelVectors && columns - column < kPanelWidth) [[unlikely]] {
      float* rows[Rows];
      Floats spilled[Rows * Vectors];
      std::memcpy(static_cast<void*>(rows), static_cast<const void*>(outputs), sizeof rows);
      std::memcpy(spilled, sums, sizeof spilled);
      return storePanelPart(rows, spilled, Rows, column, columns - column);
    }
#pragma GCC unroll 4
    for (int row = 0; row < Rows; ++row)
      eachVector(outputs[row], [&](float* at, int v) { store(at, sums[row][v]); });
  }
};

/// All the rows of a block.
void multiplyRows(const Product& product, const Matrices& operands);

/// One row of adjacent floats, by a multiple of kWideTileColumns columns. The addend may be null. The bits
/// are those of `multiplyRows`.
void multiplyRow(const float* left, const float* packed, int depth, int columns, const float* addend,
                 bool relu, float* output);

/// In place, on rows that are `stride` floats apart.
void activate(Operation activation, float parameter, float* start, int rows, int columns, int stride);

/// Walks the items of a product, a block of one matrix's rows at a time.
class RowBlocks {
 public:
  RowBlocks(const ProductOf<int32_t>& product, Operands operands, Items items);

  /// Applies the activation to the block that is done, and tells whether there is another.
  bool next();
  /// Where the present matrix starts in an operand.
  ptrdiff_t offsetIn(const Strided& factor) const { return factor.offsetAt(product_.matrices, matrix_, 0); }

  Product block;
  Matrices starts;
  /// The block and the starts leave out the columns before this one.
  int firstColumn = 0;

 private:
  const ProductOf<int32_t>& product_;
  Operands operands_;
  int mostRows_;
  int matrix_ = 0;
  int first_ = 0;
  int remaining_ = 0;
  /// The first row of the lists, which small matrices all share.
  int listed_ = -1;
  int32_t leftOffsets_[kMostBlockRows];
  int32_t residualOffsets_[kMostBlockRows];
  int32_t outputOffsets_[kMostBlockRows];
};

/// Multiplies the rows from `begin` up to `end` by skipping their zeros, if they have enough for that to pay.
/// Gives the number of columns that it did, from the first; the bits are those of the dense tiles.
int multiplySparseRows(const Product& product, const Matrices& operands, int begin, int end);

}  // namespace reflexarc::kernels
