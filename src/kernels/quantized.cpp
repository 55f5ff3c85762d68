#include "kernels/quantized.h"

#include "kernels/tiles.h"

namespace reflexarc::kernels {
namespace {

using namespace simd;
using Bytes = uint8_t __attribute__((vector_size(16)));

/// Flipping this bit turns int8 into uint8 that are 128 greater, so one loop serves both.
constexpr uint8_t signBit(bool isSigned) { return isSigned ? 0x80 : 0; }

/// Some rows of the left operand, less their zero point, and what their tiles need.
struct WidenedRows {
  int16_t* values;
  int length;
  int pairs;
  uint32_t totals[kTileRows];
  const uint8_t* weights;
  const int32_t* weightZeros;
  /// Null for int32 sums.
  const float* scales;
  int scaleStep;
};

/// Gives the total of the row, which it ends with zeros.
REFLEXARC_INLINE uint32_t widenRow(const Patches& patches, const uint8_t* row, uint8_t flip, uint8_t zero,
                                   int16_t* values) {
  constexpr int kStep = 2 * kLanes;
  const Shorts flips = Shorts{} + flip;
  const Shorts zeros = (Shorts{} + zero) ^ flips;
  int16_t* end = values;
  for (int tap = 0; tap < patches.taps; ++tap, end += patches.run) {
    const uint8_t* run = row + patches.tapOffsets[tap];
#pragma GCC unroll 1
    for (int at = 0; at < patches.run; at += kStep)
      store(end + at, __builtin_bit_cast(Floats, (loadWidened(run + at) ^ flips) - zeros));
  }
  store(end, Floats{});
  Bits total{};
#pragma GCC unroll 1
  for (; values < end; values += kStep)
    total += dotPairs(__builtin_bit_cast(Shorts, load(values)), Shorts{} + 1);
  return total[0] + total[1] + total[2] + total[3];
}

template <class Weight, int Rows>
REFLEXARC_INLINE void accumulate(Bits (&sums)[Rows][kPanelVectors], const WidenedRows& widened, int column) {
  const auto* weights = reinterpret_cast<const Weight*>(widened.weights) + 2 * column * widened.pairs;
  const int16_t* left[Rows];
  for (int row = 0; row < Rows; ++row) left[row] = widened.values + row * widened.length;
  int count = widened.pairs;
#pragma GCC unroll 1
  do {
    for (int row = 0; row < Rows; ++row) {
      uint32_t pair = 0;
      std::memcpy(&pair, left[row], sizeof pair);
      for (int v = 0; v < kPanelVectors; ++v)
        sums[row][v] +=
            dotPairs(__builtin_bit_cast(Shorts, Bits{} + pair), loadWidened(weights + 2 * kLanes * v));
      advance(left[row], 2);
    }
    advance(weights, 2 * kPanelWidth);
  } while (--count != 0);
}

template <int Rows>
__attribute__((noinline)) void multiplyTiles(const Product& product, const Matrices& operands,
                                             const WidenedRows& widened, bool areWeightsSigned,
                                             int firstRow) {
  const TileRows<Rows> rows(product, operands, firstRow);
  for (int column = 0; column < rows.columns; column += kPanelWidth) {
    Bits sums[Rows][kPanelVectors] = {};
    if (areWeightsSigned) {
      accumulate<int8_t>(sums, widened, column);
    } else {
      accumulate<uint8_t>(sums, widened, column);
    }
    Floats results[Rows][kPanelVectors];
    for (int v = 0; v < kPanelVectors; ++v) {
      const Bits zeros = bitsOf(load(widened.weightZeros + column + v * kLanes));
      for (int row = 0; row < Rows; ++row)
        results[row][v] = fromBits(sums[row][v] - zeros * widened.totals[row]);
    }
    for (int v = 0; widened.scales && v < kPanelVectors; ++v) {
      const Floats scales = load(widened.scales + (column + v * kLanes) * widened.scaleStep);
      for (auto& row : results) row[v] = toFloats(__builtin_bit_cast(Ints, row[v])) * scales;
    }
    rows.finish(column, 0, results);
  }
}

}  // namespace

void quantize(const LevelsOf<int32_t>& levels, Operands operands, Items items) {
  const uint8_t flip = signBit(levels.areSigned);
  const Floats scale = splat(*floatsAt(operands, 1));
  const Floats lowest = splat(static_cast<float>(-(*bytesAt(operands, 2) ^ flip)));
  const Floats highest = lowest + UINT8_MAX;
  // At 1.5 * 2^23 floats are one apart, and their last byte counts.
  const Floats rounder = constant<12582912.0F>();
  const Bytes offset = Bytes{} + *bytesAt(operands, 2);
  const float* x = floatsAt(operands, 0);
  uint8_t* output = bytesAt(operands, 3);
#pragma GCC unroll 1
  for (int at = items.begin; at < items.end; at += kLanes) {
    const auto wide =
        __builtin_bit_cast(Bytes, atMost(atLeast(lowest, load(x + at) / scale), highest) + rounder) + offset;
    const Bytes narrow =
        __builtin_shufflevector(wide, wide, 0, 4, 8, 12, 0, 4, 8, 12, 0, 4, 8, 12, 0, 4, 8, 12);
    uint32_t four = __builtin_bit_cast(Bits, narrow)[0];
    if (at + kLanes <= items.end) [[likely]] {
      std::memcpy(output + at, &four, sizeof four);
    } else {
#pragma GCC unroll 1
      for (int last = at; last < items.end; ++last, four >>= 8) output[last] = static_cast<uint8_t>(four);
    }
  }
}

void dequantize(const LevelsOf<int32_t>& levels, Operands operands, Items items) {
  const int flip = signBit(levels.areSigned);
  const int zero = *bytesAt(operands, 1) ^ flip;
  const Floats scale = splat(*floatsAt(operands, 2));
  const uint8_t* x = bytesAt(operands, 0);
  float* output = floatsAt(operands, 3);
#pragma GCC unroll 1
  for (int at = items.begin; at < items.end; at += kLanes)
    storeUpTo(output + at, toFloats((loadBytes(x + at) ^ flip) - zero) * scale, items.end - at);
}

REFLEXARC_COMPACT void multiplyBytes(const ByteProductOf<int32_t>& parameters, Operands operands,
                                     Items items) {
  const ProductOf<int32_t>& product = parameters.product;
  const int depth = product.taps * product.run;
  WidenedRows widened{static_cast<int16_t*>(operands[parameters.scratchOperand]),
                      static_cast<int>(widenedLength(depth)), (depth + 1) / 2};
  for (RowBlocks blocks(product, operands, items); blocks.next();) {
    const Product& block = blocks.block;
    const uint8_t* left = bytesAt(operands, kLeftLevels) + blocks.offsetIn(product.left.matrices);
    const float* scales = floatsAt(operands, kScales) + blocks.offsetIn(parameters.scales) +
                          blocks.firstColumn * parameters.scaleStep;
    const Floats sharedScale = splat(*scales);
    widened.weights = bytesAt(operands, kPackedLevels) + blocks.offsetIn(product.packed) +
                      2 * widened.pairs * blocks.firstColumn;
    widened.weightZeros = static_cast<const int32_t*>(operands[kWeightZeros]) +
                          blocks.offsetIn(parameters.weightZeros) + blocks.firstColumn;
    widened.scaleStep = parameters.scaleStep;
    widened.scales = parameters.givesSums        ? nullptr
                     : parameters.scaleStep != 0 ? scales
                                                 : reinterpret_cast<const float*>(&sharedScale);
    for (int first = 0; first < block.patches.rows; first += kTileRows) {
      const bool isAlone = first + 1 == block.patches.rows;
#pragma GCC unroll 1
      for (int row = 0; row < (isAlone ? 1 : kTileRows); ++row) {
        const uint8_t* levels =
            left + block.patches.rowOffsets[std::min(first + row, block.patches.rows - 1)];
        widened.totals[row] = widenRow(block.patches, levels, signBit(parameters.isLeftSigned),
                                       *bytesAt(operands, kLeftZero), widened.values + row * widened.length);
      }
      if (isAlone) {
        multiplyTiles<1>(block, blocks.starts, widened, parameters.areWeightsSigned, first);
      } else {
        multiplyTiles<kTileRows>(block, blocks.starts, widened, parameters.areWeightsSigned, first);
      }
    }
  }
}

}  // namespace reflexarc::kernels
