#include "kernels/winograd.h"

#include <algorithm>
#include <cmath>

#include "graph/any_rows.h"
#include "graph/ops.h"
#include "transforms/fusion/passes.h"

namespace reflexarc::fusion {
namespace {

using kernels::kWinogradPoints;
using kernels::kWinogradTaps;

/// The transformed weights are up to four times as many, and past this they would leave the cache.
constexpr int64_t kMostChannelPairs = int64_t{256} * 256;
// In multiply-adds: the transforms of one channel of one product, and the rest of a tile's work.
constexpr int64_t kTransformCost = 8;
constexpr int64_t kTileCost = 6000;
/// With fewer tiles, fetching the weights takes longer than using them.
constexpr int64_t kFewestTiles = 3;
/// The direct product makes up for that much by skipping zeros.
constexpr int64_t kLeastGainPercent = 130;

/// What tap `tap` of a filter adds to its value at a point, scaled as the kernel's transforms need.
double tapWeight(int64_t tile, int64_t point, int64_t tap) {
  if (point == tile + 1) return tap + 1 == kWinogradTaps ? 1 : 0;
  const double at = kWinogradPoints[point];
  double weight = std::pow(at, static_cast<double>(tap));
  for (int64_t other = 0; other <= tile; ++other) weight /= other == point ? 1 : at - kWinogradPoints[other];
  return weight;
}

/// From [3, 3, C, M] to [products, C, M].
View transformedWeights(const View& weights, int64_t tile) {
  constexpr int64_t kTaps = int64_t{kWinogradTaps} * kWinogradTaps;
  const int64_t span = tile + 2;
  Vector<double> factors;
  for (int64_t product = 0; product < span * span; ++product) {
    for (int64_t tap = 0; tap < kTaps; ++tap)
      factors.push_back(tapWeight(tile, product / span, tap / kWinogradTaps) *
                        tapWeight(tile, product % span, tap % kWinogradTaps));
  }
  const View transform = View::of(constant(Tensor::fromReals(Dtype::Float32, {span * span, kTaps}, factors)));
  const Shape channels = subDims(weights.shape, 2);
  return multiplied(transform, weights.reshaped({kTaps, elementCount(channels)}), {})
      .reshaped(insertDim(channels, 0, span * span));
}

}  // namespace

std::optional<View> lowerToTiles(const View& x, const View& weights, const Window& window) {
  const Dims ones{1, 1};
  if (window.size != Dims{kWinogradTaps, kWinogradTaps} || window.stride != ones || window.dilation != ones ||
      !weights.source->isStatic || followsRows(subDims(x.shape, 1)))
    return std::nullopt;
  const int64_t channels = x.shape[3];
  const int64_t columns = weights.shape[3];
  if (columns < kernels::kPanelWidth || channels * columns > kMostChannelPairs) return std::nullopt;
  Shape shape{x.shape[0], x.shape[1], x.shape[2], columns};
  for (const size_t axis : {0, 1})
    shape[1 + axis] += window.padBefore[axis] + window.padAfter[axis] - (kWinogradTaps - 1);

  // For one image, so that the choice is the same in every batch.
  const auto costOf = [&](int64_t tile) {
    const int64_t tiles =
        std::max(((shape[1] + tile - 1) / tile) * ((shape[2] + tile - 1) / tile), kFewestTiles);
    return tiles * ((tile + 2) * (tile + 2) * (channels * columns + kTransformCost * (channels + columns)) +
                    kTileCost);
  };
  const int64_t tile = costOf(3) <= costOf(4) ? 3 : 4;
  if (costOf(tile) * kLeastGainPercent > 100 * shape[1] * shape[2] * elementCount(weights.shape))
    return std::nullopt;
  const View packed = packWeights(transformedWeights(weights, tile), 1).view;
  const int64_t size = elementCount(packed.shape);
  const Views views{x.compacted(), packed.reshaped({size}).broadcast(joinDims(subDims(shape, 0, 3), {size})),
                    weights};
  return View::dense(applyFused(kWinograd, views, shape, {.tile = tile, .padBefore = window.padBefore}),
                     shape);
}

}  // namespace reflexarc::fusion
