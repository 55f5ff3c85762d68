#pragma once

#include "kernels/elementwise.h"
#include "kernels/layout.h"

// Matrix products on packed weights. Offsets count floats.
namespace reflexarc::kernels {

/// An operand of a product, over its matrices and over the rows of each.
template <class Word>
struct FactorOf {
  /// Negative for an operand that is left out.
  StridedOf<Word> matrices{-1};
  StridedOf<Word> rows{};
};

/// activation(left * weights + bias + residual), for each of several matrices. The offsets of the taps
/// follow.
template <class Word>
struct ProductOf {
  GridOf<Word> matrices;
  GridOf<Word> rows;
  Word rowCount;
  /// Above 1 only for a single matrix. A part of the items of a few rows is then a part of their columns.
  Word itemsPerRow = 1;
  Word taps;
  Word run;
  Word columns;
  /// Relu is applied in registers, and any other to each block of rows while it is in cache. Copy is none.
  Coded<Word, Operation> activation;
  /// The activation's second operand.
  Coded<Word, float> parameter;
  /// Where the packed operand holds the least and the greatest weight, or -1. Without them no zero is
  /// skipped.
  Word weightRange;
  FactorOf<Word> left;
  StridedOf<Word> packed;
  /// One value for each column.
  StridedOf<Word> bias{-1};
  FactorOf<Word> residual;
  /// Its rows are evenly spaced.
  FactorOf<Word> output;
};

/// Packed weights are [panels, depth, kPanelWidth], with zeros after the last column.
inline constexpr int kPanelWidth = 8;
inline constexpr int kTileRows = 4;
/// With up to this many columns they are [columns, depth] instead, and the lanes run along the depth.
inline constexpr int kNarrowColumns = 4;

/// With fewer, finding the zeros of a row costs more than skipping them saves.
inline constexpr int kFewestSparseColumns = 64;

/// The items are the rows of all matrices, or `itemsPerRow` for each. No size may be zero. Every tile adds in
/// the same order, so a row's bits do not depend on the rows beside it.
void multiply(const ProductOf<int32_t>& product, Operands operands, Items items);

/// A depthwise convolution: each column takes only its own column of every tap, and the weights are
/// [taps, columns].
void multiplyDepthwise(const ProductOf<int32_t>& product, Operands operands, Items items);

}  // namespace reflexarc::kernels
