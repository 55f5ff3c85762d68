#include "kernels/winograd.h"

#include "kernels/tiles.h"

namespace reflexarc::kernels {
namespace {

using namespace simd;
using Parameters = WinogradOf<int32_t>;

constexpr int kWidestSpan = 6;
constexpr float kNear = kWinogradNear;
constexpr float kFar = kWinogradFar;

/// Rows of floats that are evenly spaced.
struct Lines {
  float* start;
  ptrdiff_t stride;

  float* operator[](int line) const { return start + line * stride; }
};

/// Along one side of a tile. Each result has the coefficients of the polynomial whose roots are all the other
/// points; the weights make up for its scale.
template <int Tile>
__attribute__((noinline)) void transformInputs(const float* const* from, int offset, Lines to, int length) {
  const float* sources[Tile + 2];
  for (int i = 0; i < Tile + 2; ++i) sources[i] = from[i] + offset;
  const Floats near = constant<kNear>();
  const Floats far = constant<kFar>();
  const Floats minusNearSquare = constant<-kNear * kNear>();
#pragma GCC unroll 1
  for (int at = 0; at < length; at += kLanes) {
    Floats d[Tile + 2];
    for (int i = 0; i < Tile + 2; ++i) d[i] = load(sources[i] + at);
    // Without the roots at plus and minus near.
    Floats inner[Tile];
    for (int i = 0; i < Tile; ++i) inner[i] = multiplyAdd(d[i], minusNearSquare, d[i + 2]);
    // Without the far ones: the last Tile - 2 of the points.
    const auto outer = [&](const Floats* x) {
      if constexpr (Tile == 3) return multiplyAdd(x[0], constant<-kFar>(), x[1]);
      return multiplyAdd(x[0], constant<-kFar * kFar>(), x[2]);
    };
    const Floats odd = outer(d + 1) * near;
    const Floats even = outer(d + 2);
    store(to[0] + at, outer(inner));
    store(to[1] + at, even + odd);
    store(to[2] + at, even - odd);
    if constexpr (Tile == 3) {
      store(to[3] + at, inner[1]);
      store(to[4] + at, multiplyAdd(inner[1], constant<-kFar>(), inner[2]));
    } else {
      store(to[3] + at, inner[2] + inner[1] * far);
      store(to[4] + at, inner[2] - inner[1] * far);
      store(to[5] + at, outer(inner + 1));
    }
  }
}

/// Result i is the sum of each product times its point to the power i.
template <int Tile>
__attribute__((noinline)) void transformOutputs(Lines from, Lines to, int length) {
#pragma GCC unroll 1
  for (int at = 0; at < length; at += kLanes) {
    Floats m[Tile + 2];
    for (int i = 0; i < Tile + 2; ++i) m[i] = load(from[i] + at);
    const Floats nearSum = m[1] + m[2];
    const Floats nearDifference = (m[1] - m[2]) * constant<kNear>();
    const Floats farSum = Tile == 3 ? m[3] : m[3] + m[4];
    const Floats farDifference = (Tile == 3 ? m[3] : m[3] - m[4]) * constant<kFar>();
    const auto bySquares = [](Floats near, Floats far) {
      return multiplyAdd(near, constant<kNear * kNear>(), far * constant<kFar * kFar>());
    };
    store(to[0] + at, m[0] + nearSum + farSum);
    store(to[1] + at, nearDifference + farDifference);
    if constexpr (Tile == 3) {
      store(to[2] + at, bySquares(nearSum, farSum) + m[4]);
    } else {
      store(to[2] + at, bySquares(nearSum, farSum));
      store(to[3] + at, bySquares(nearDifference, farDifference) + m[5]);
    }
  }
}

class TiledConvolution {
 public:
  TiledConvolution(const Parameters& parameters, Operands operands)
      : p_(parameters),
        operands_(operands),
        span_(p_.tile + 2),
        inputLength_(static_cast<int>(paddedToPanels(p_.channels))),
        outputLength_(static_cast<int>(paddedToPanels(p_.columns))),
        zeros_(floatsAt(operands, p_.outputOperand + 1)),
        halfway_(zeros_ + inputLength_ + outputLength_),
        inputs_(halfway_ + span_ * span_ * (inputLength_ + outputLength_)),
        products_(inputs_ + span_ * span_ * p_.blockTiles * inputLength_) {
    std::memset(zeros_, 0, (inputLength_ + outputLength_) * sizeof(float));
  }

  REFLEXARC_COMPACT void run(int first, int count) {
    int32_t inputOffsets[kMostWinogradTiles];
    int32_t outputOffsets[kMostWinogradTiles];
#pragma GCC unroll 1
    for (int i = 0; i < count; ++i) {
      inputOffsets[i] = i * inputLength_;
      outputOffsets[i] = i * outputLength_;
      gather(cornerOf(first + i), {inputs_ + inputOffsets[i], count * inputLength_});
    }
    const int32_t onlyTap = 0;
    const Product block{
        outputLength_, {count, 1, p_.channels, inputOffsets, &onlyTap}, nullptr, outputOffsets, false};
    for (ptrdiff_t i = 0; i < span_ * span_; ++i) {
      multiplyRows(block, {inputs_ + i * count * inputLength_,
                           floatsAt(operands_, 1) + i * p_.channels * outputLength_, nullptr, nullptr,
                           products_ + i * count * outputLength_, false});
    }
#pragma GCC unroll 1
    for (int i = 0; i < count; ++i)
      scatter(cornerOf(first + i), {products_ + outputOffsets[i], count * outputLength_});
  }

 private:
  /// A position in the output.
  struct Pixel {
    int image;
    int y;
    int x;
  };

  Pixel cornerOf(int tile) const {
    const int row = tile / p_.width.tiles;
    return {row / p_.height.tiles, row % p_.height.tiles * p_.tile, tile % p_.width.tiles * p_.tile};
  }

  REFLEXARC_INLINE const float* inputAt(const Pixel& pixel, int down, int across) const {
    const int y = pixel.y + down - p_.height.padBefore;
    const int x = pixel.x + across - p_.width.padBefore;
    if (y < 0 || y >= p_.height.inputs || x < 0 || x >= p_.width.inputs) return zeros_;
    return floatsAt(operands_, 0) + p_.imageOffset +
           ((pixel.image * p_.height.inputs + y) * p_.width.inputs + x) * p_.channels;
  }

  REFLEXARC_COMPACT void gather(const Pixel& corner, Lines products) {
    const auto transform = [&](const float* const* from, int offset, Lines to) {
      p_.tile == 3 ? transformInputs<3>(from, offset, to, p_.channels)
                   : transformInputs<4>(from, offset, to, p_.channels);
    };
    const float* sources[kWidestSpan];
    const float* columns[kWidestSpan];
#pragma GCC unroll 1
    for (int x = 0; x < span_; ++x) {
#pragma GCC unroll 1
      for (int y = 0; y < span_; ++y) sources[y] = inputAt(corner, y, x);
      const Lines column{halfway_ + x * span_ * inputLength_, inputLength_};
      transform(sources, 0, column);
      columns[x] = column.start;
    }
#pragma GCC unroll 1
    for (int y = 0; y < span_; ++y)
      transform(columns, y * inputLength_, {products[y * span_], products.stride});
  }

  REFLEXARC_COMPACT void scatter(const Pixel& corner, Lines products) {
    const auto transform = [&](Lines from, Lines to) {
      p_.tile == 3 ? transformOutputs<3>(from, to, p_.columns) : transformOutputs<4>(from, to, p_.columns);
    };
    const Lines lines{halfway_, outputLength_};
    const Lines sums{lines[p_.tile * span_], outputLength_};
#pragma GCC unroll 1
    for (int x = 0; x < span_; ++x)
      transform({products[x], span_ * products.stride}, {lines[x], span_ * lines.stride});
    const int across = std::min(p_.tile, p_.width.outputs - corner.x);
    for (int y = 0; y < p_.tile && corner.y + y < p_.height.outputs; ++y) {
      transform({lines[y * span_], lines.stride}, sums);
      const int first = (corner.image * p_.height.outputs + corner.y + y) * p_.width.outputs + corner.x;
      const Lines output{floatsAt(operands_, p_.outputOperand) + first * p_.columns, p_.columns};
#pragma GCC unroll 1
      for (int x = 0; x < across; ++x) {
        const Pixel pixel{corner.image, corner.y + y, corner.x + x};
        if (finish(pixel, sums[x], output[x])) continue;
        sumDirectly(pixel, sums[x]);
        finish(pixel, sums[x], output[x]);
      }
      if (p_.activation != Operation::Copy && p_.activation != Operation::Relu)
        activate(p_.activation, p_.parameter, output.start, across, p_.columns, p_.columns);
    }
  }

  /// Tells whether the sums were all finite.
  __attribute__((noinline)) bool finish(const Pixel& pixel, const float* sums, float* output) const {
    const Strided& added = p_.residual;
    const float* bias = p_.bias.operand < 0 ? zeros_ : floatsAt(operands_, p_.bias.operand) + p_.bias.offset;
    const float* residual = added.operand < 0 ? zeros_
                                              : floatsAt(operands_, added.operand) + added.offset +
                                                    pixel.x * added.strides[0] + pixel.y * added.strides[1] +
                                                    pixel.image * added.strides[2];
    const Floats lowest = splat(p_.activation == Operation::Relu ? 0 : -kInfinity);
    const int columns = p_.columns;
    Ints areFinite = ~Ints{};
#pragma GCC unroll 1
    for (int at = 0; at < columns; at += kLanes) {
      const Floats sum = load(sums + at);
      areFinite &= absolute(sum) < constant<kInfinity>();
      storeUpTo(output + at, atLeast(sum + load(bias + at) + load(residual + at), lowest), columns - at);
    }
    return allLanes(areFinite);
  }

  REFLEXARC_COMPACT __attribute__((noinline)) void sumDirectly(const Pixel& pixel, float* sums) const {
#pragma GCC unroll 1
    for (int column = 0; column < p_.columns; ++column) {
      float sum = 0;
#pragma GCC unroll 1
      for (int tap = 0; tap < kWinogradTaps * kWinogradTaps; ++tap) {
        const int down = tap / kWinogradTaps;
        const int across = tap % kWinogradTaps;
        const float* x = inputAt(pixel, down, across);
        const float* weights = floatsAt(operands_, 2) + p_.weightsOffset + column * p_.columnStride +
                               down * p_.height.tapStride + across * p_.width.tapStride;
#pragma GCC unroll 1
        for (int channel = 0; channel < p_.channels && !__builtin_isnan(sum); ++channel)
          sum += x[channel] * weights[channel * p_.channelStride];
      }
      sums[column] = sum;
    }
  }

  const Parameters& p_;
  Operands operands_;
  int span_;
  int inputLength_;
  int outputLength_;
  // In the scratch space. A tile that is transformed along one side is halfway.
  float* zeros_;
  float* halfway_;
  float* inputs_;
  float* products_;
};

}  // namespace

REFLEXARC_COMPACT void convolveInTiles(const Parameters& parameters, Operands operands, Items items) {
  TiledConvolution convolution(parameters, operands);
  for (int first = items.begin; first < items.end; first += parameters.blockTiles)
    convolution.run(first, std::min(parameters.blockTiles, items.end - first));
}

}  // namespace reflexarc::kernels
