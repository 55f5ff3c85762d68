#include "kernels/reduce.h"

#include <algorithm>

#include "kernels/simd.h"

namespace reflexarc::kernels {
namespace {

using namespace simd;

/// Four vectors side by side hide the latency of an addition, and over-read less than the padding.
constexpr int kStripVectors = 4;
constexpr int kStrip = kStripVectors * kLanes;
/// Long sums are taken in parts of this many terms, which keeps their rounding error small.
constexpr int kPartLength = 1024;

template <Reduction Kind>
REFLEXARC_INLINE Floats neutral() {
  return Kind == Reduction::Sum ? Floats{} : constant < Kind == Reduction::Max ? -kInfinity : kInfinity > ();
}

template <Reduction Kind>
REFLEXARC_INLINE Floats combine(Floats a, Floats b) {
  if constexpr (Kind == Reduction::Sum) return a + b;
  return Kind == Reduction::Max ? maximum(a, b) : minimum(a, b);
}

__attribute__((noinline)) void writeSome(float* output, int count, Floats a, Floats b, Floats c, Floats d) {
  int at = 0;
  for (const Floats& x : {a, b, c, d}) {
    if (at < count) storeUpTo(output + at, x, count - at);
    at += kLanes;
  }
}

template <Reduction Kind>
struct Strip {
  Floats vectors[kStripVectors] = {neutral<Kind>(), neutral<Kind>(), neutral<Kind>(), neutral<Kind>()};

  REFLEXARC_INLINE void add(const float* x) {
    for (int v = 0; v < kStripVectors; ++v) vectors[v] = combine<Kind>(vectors[v], load(x + v * kLanes));
  }

  REFLEXARC_INLINE void write(float* output, int count) const {
    if (count >= kStrip) {
      for (int v = 0; v < kStripVectors; ++v) store(output + v * kLanes, vectors[v]);
    } else {
      writeSome(output, count, vectors[0], vectors[1], vectors[2], vectors[3]);
    }
  }
};

// Both forms keep four totals, of every fourth term, and join them in the same order.
template <Reduction Kind>
float reduceRow(const float* x, int length) {
  Floats total = neutral<Kind>();
  int at = 0;
  // An extreme is the same in any order.
  if (Kind != Reduction::Sum && length >= 2 * kStrip) {
    Strip<Kind> strip;
#pragma GCC unroll 1
    for (; at + kStrip <= length; at += kStrip) strip.add(x + at);
    for (const Floats& part : strip.vectors) total = combine<Kind>(total, part);
  }
  while (at < length) {
    const int end = std::min(at + kPartLength, length);
    Floats part = neutral<Kind>();
#pragma GCC unroll 1
    for (; at + kLanes <= end; at += kLanes) part = combine<Kind>(part, load(x + at));
    if (at < end) part = combine<Kind>(part, select(firstLanes(end - at), load(x + at), neutral<Kind>()));
    total = combine<Kind>(total, part);
    at = end;
  }
  total = combine<Kind>(total, swapHalves(total));
  return combine<Kind>(total, swapNeighbours(total))[0];
}

template <Reduction Kind>
Floats reduceColumns(const float* x, int length, ptrdiff_t stride) {
  Strip<Kind> total;
  for (int at = 0; at < length;) {
    const int end = std::min(at + kPartLength, length);
    Strip<Kind> part;
#pragma GCC unroll 1
    for (; at < end; at += kLanes) {
#pragma GCC unroll 4
      for (int v = 0; v < kLanes; ++v) {
        if (at + v < end) part.vectors[v] = combine<Kind>(part.vectors[v], load(x + (at + v) * stride));
      }
    }
    for (int v = 0; v < kLanes; ++v) total.vectors[v] = combine<Kind>(total.vectors[v], part.vectors[v]);
  }
  const auto& [a, b, c, d] = total.vectors;
  return combine<Kind>(combine<Kind>(a, c), combine<Kind>(b, d));
}

template <Reduction Kind>
void reduceAxis(const float* x, int outer, int length, int inner, float* output) {
  for (int i = 0; i < outer; ++i, x += static_cast<ptrdiff_t>(length) * inner, output += inner) {
    if (inner == 1) {
      *output = reduceRow<Kind>(x, length);
      continue;
    }
    for (int column = 0; column < inner; column += kLanes) {
      storeUpTo(output + column, reduceColumns<Kind>(x + column, length, inner), inner - column);
    }
  }
}

template <Reduction Kind>
void reducePatches(Patches patches, const float* x, float* output) {
  for (int row = 0; row < patches.rows; ++row, output += patches.run) {
    for (int column = 0; column < patches.run; column += kStrip) {
      const float* start = x + patches.rowOffsets[row] + column;
      Strip<Kind> strip;
#pragma GCC unroll 1
      for (int tap = 0; tap < patches.taps; ++tap) strip.add(start + patches.tapOffsets[tap]);
      strip.write(output + column, patches.run - column);
    }
  }
}

}  // namespace

void reduce(const ReduceOf<int32_t>& parameters, Operands operands, Items items) {
  const auto& [reduction, length, inner] = parameters;
  const float* x = floatsAt(operands, 0) + items.begin * length * inner;
  float* output = floatsAt(operands, 1) + items.begin * inner;
  if (reduction == Reduction::Sum) return reduceAxis<Reduction::Sum>(x, items.count(), length, inner, output);
  if (reduction == Reduction::Max) return reduceAxis<Reduction::Max>(x, items.count(), length, inner, output);
  reduceAxis<Reduction::Min>(x, items.count(), length, inner, output);
}

void argBest(const ReduceOf<int32_t>& parameters, Operands operands, Items items) {
  const int length = parameters.length;
  const float* x = floatsAt(operands, 0) + items.begin * length;
  auto* output = static_cast<int64_t*>(operands[1]);
  const float sign = parameters.reduction == Reduction::Min ? -1 : 1;
  for (int row = items.begin; row < items.end; ++row, x += length) {
    int found = 0;
    float best = x[0] * sign;
#pragma GCC unroll 1
    for (int i = 1; i < length && !__builtin_isnan(best); ++i) {
      if (x[i] * sign <= best) continue;
      best = x[i] * sign;
      found = i;
    }
    output[row] = found;
  }
}

void reduceTaps(const TapsOf<int32_t>& parameters, Operands operands, Items items) {
  constexpr int kBlockRows = 256;
  int32_t rowOffsets[kBlockRows];
  Patches patches{0, parameters.taps, parameters.channels, rowOffsets, listAfter<int32_t>(parameters)};
  const float* x = floatsAt(operands, 0);
  for (int first = items.begin; first < items.end; first += kBlockRows) {
    patches.rows = std::min(kBlockRows, items.end - first);
    listOffsets(parameters.grid, parameters.rows, first, patches.rows, rowOffsets);
    float* output = floatsAt(operands, 1) + first * patches.run;
    if (parameters.reduction == Reduction::Sum) {
      reducePatches<Reduction::Sum>(patches, x, output);
    } else {
      reducePatches<Reduction::Max>(patches, x, output);
    }
  }
}

bool areFinite(const float* x, size_t count) {
  // Zero times a number is zero, and times anything else NaN.
  Floats sums{};
  for (; count >= 4 * kLanes; count -= 4 * kLanes) {
    for (int v = 0; v < 4; ++v, x += kLanes) sums += load(x) * Floats{};
  }
  float sum = sumLanes(sums)[0];
#pragma GCC unroll 1
  for (size_t at = 0; at < count; ++at) sum += x[at] * 0;
  return sum == 0;
}

}  // namespace reflexarc::kernels
