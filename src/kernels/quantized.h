#pragma once

#include "kernels/product.h"

// Levels are int8 or uint8, and stand for (level - zero) * scale.
namespace reflexarc::kernels {

template <class Word>
struct LevelsOf {
  Coded<Word, bool> areSigned;
};

// Both have one scale and one zero point, and their items are the elements.
/// (x, scale, zero) to levels. Halves round to even, and NaN becomes the lowest level.
void quantize(const LevelsOf<int32_t>& levels, Operands operands, Items items);
/// (levels, zero, scale) to float32.
void dequantize(const LevelsOf<int32_t>& levels, Operands operands, Items items);

/// The inputs of a product of levels, before its bias and residual.
enum ByteProductInput : uint8_t {
  kLeftLevels,
  kPackedLevels,
  kLeftZero,
  kWeightZeros,
  kScales,
  kByteProductInputs
};

/// Packed levels are [panels, pairs along the depth, kPanelWidth, 2]. The offsets of levels count bytes.
template <class Word>
struct ByteProductOf {
  Coded<Word, bool> isLeftSigned;
  Coded<Word, bool> areWeightsSigned;
  /// Whether the output is the int32 sums, with no scale.
  Coded<Word, bool> givesSums;
  /// Over the matrices: an int32 for each column.
  StridedOf<Word> weightZeros;
  /// Over the matrices: a float for each column, or with a `scaleStep` of 0, one for all.
  StridedOf<Word> scales;
  Word scaleStep;
  Word scratchOperand;
  ProductOf<Word> product;
};

/// The scratch space holds the rows of a tile, as this many int16 each.
constexpr int64_t widenedLength(int64_t depth) { return (depth + 15) & -8; }
constexpr int64_t byteProductScratch(int64_t depth) { return widenedLength(depth) * kTileRows * 2; }

/// `multiply` with exact sums of (left - zero) * (weight - zero), which are then scaled.
void multiplyBytes(const ByteProductOf<int32_t>& parameters, Operands operands, Items items);

}  // namespace reflexarc::kernels
