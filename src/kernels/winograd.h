#pragma once

#include "kernels/product.h"

// 3x3 convolutions by Winograd's method: a tile of 3x3 outputs takes 25 products for its 81, and one of 4x4
// takes 36 for its 144. Offsets count floats.
namespace reflexarc::kernels {

inline constexpr int kWinogradTaps = 3;

/// The filters are polynomials, evaluated at zero, at these points, and at infinity. Tiles of 3 take the
/// first three. Of the exact pairs that were tried, these round least.
inline constexpr float kWinogradNear = 0.75F;
inline constexpr float kWinogradFar = 1.5F;
inline constexpr float kWinogradPoints[] = {0, kWinogradNear, -kWinogradNear, kWinogradFar, -kWinogradFar};

template <class Word>
struct WinogradSideOf {
  Word inputs;
  Word padBefore;
  Word outputs;
  Word tiles;
  /// Of the plain weights.
  Word tapStride;
};

/// The inputs: images [N, height, width, channels]; the transformed weights, packed for each of a tile's
/// products; the plain weights; and then the bias and the residual, if any.
template <class Word>
struct WinogradOf {
  /// 3 or 4.
  Word tile;
  WinogradSideOf<Word> height;
  WinogradSideOf<Word> width;
  Word channels;
  Word columns;
  Word weightsOffset;
  Word channelStride;
  Word columnStride;
  /// How many tiles the scratch space has room for.
  Word blockTiles;
  Word imageOffset;
  Coded<Word, Operation> activation;
  Coded<Word, float> parameter;
  StridedOf<Word> bias{-1};
  /// Its strides are those of the width, the height and the images.
  StridedOf<Word> residual{-1};
  Word outputOperand;
};

inline constexpr int kMostWinogradTiles = 48;

/// Rows in the scratch space are whole panels.
constexpr int64_t paddedToPanels(int64_t count) { return (count + kPanelWidth - 1) & -kPanelWidth; }

/// In floats, for `products` in each tile.
constexpr int64_t winogradScratch(int64_t products, int64_t blockTiles, int64_t channels, int64_t columns) {
  return ((products * (blockTiles + 1) + 2) * (paddedToPanels(channels) + paddedToPanels(columns)));
}

/// The items are the tiles of all images. An output that comes out infinite or NaN is summed again from the
/// plain weights, so that such values reach only the outputs that they should.
void convolveInTiles(const WinogradOf<int32_t>& parameters, Operands operands, Items items);

}  // namespace reflexarc::kernels
