#pragma once

#include "kernels/product.h"
#include "kernels/simd.h"

// What the dense and the sparse product share. A tile is `Rows` rows by `Panels` panels, held in registers.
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

/// Hides a pointer's history, so that the compiler folds constant offsets into its loads.
REFLEXARC_INLINE void advance(const float*& pointer, int floats) {
  pointer += floats;
  __asm__("" : "+r"(pointer));
}

/// Never true, but neither the compiler nor the engine can know. Older engines do all the loads of a block of
/// code before its first addition, and nine loads do not fit beside eight sums: a test ends the block.
REFLEXARC_INLINE bool splitsStep([[maybe_unused]] simd::Floats (&sums)[4 * kPanelVectors], int count) {
#if defined(__wasm__) && !defined(__wasm_relaxed_simd__)
  // Keeps the first half ahead of the test. With fused multiply-adds that costs more than it saves.
  for (int v = 0; v < 2 * kPanelVectors; ++v) __asm__ volatile("" : "+r"(sums[v]));
#endif
#ifdef __wasm__
  __asm__ volatile("" : "+r"(count));
#endif
  return count == 0;
}

/// Adds the bias and the residual to a tile, applies ReLU, and stores it. Its panels are `gap` columns apart.
template <int Rows, int Panels>
REFLEXARC_INLINE void finishTile(const Product& product, const Matrices& operands, const int (&rows)[Rows],
                                 int column, int gap, simd::Floats (&sums)[Rows][kPanelVectors * Panels]) {
  using namespace simd;
  constexpr int kVectors = kPanelVectors * Panels;
  const auto columnOf = [&](int v) { return column + v / kPanelVectors * gap + v % kPanelVectors * kLanes; };
  if (operands.bias) {
    for (int v = 0; v < kVectors; ++v) {
      const Floats bias = load(operands.bias + columnOf(v));
      for (auto& sum : sums) sum[v] += bias;
    }
  }
  if (operands.residual) {
    for (int row = 0; row < Rows; ++row) {
      const float* residual = operands.residual + product.residualOffsets[rows[row]];
      for (int v = 0; v < kVectors; ++v) sums[row][v] += load(residual + columnOf(v));
    }
  }
  if (product.relu) {
    for (auto& row : sums) {
      for (Floats& sum : row) sum = atLeast(sum, Floats{});
    }
  }
  const bool whole = columnOf(kVectors - 1) + kLanes <= product.columns;
#pragma GCC unroll 4
  for (int row = 0; row < Rows; ++row) {
    float* output = operands.output + product.outputOffsets[rows[row]];
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v) {
      if (v < kVectors - kPanelVectors || whole) {
        store(output + columnOf(v), sums[row][v]);
      } else {
        storeUpTo(output + columnOf(v), sums[row][v], product.columns - columnOf(v));
      }
    }
  }
}

/// Multiplies the rows from `begin` up to `end` by skipping their zeros, if they have enough for that to pay.
/// Gives the number of columns that it did, from the first; the bits are those of the dense tiles.
int multiplySparseRows(const Product& product, const Matrices& operands, int begin, int end);

}  // namespace reflexarc::kernels
