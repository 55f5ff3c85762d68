#include "kernels/cells.h"

#include <algorithm>

#include "kernels/functions.h"

// With d = exp(-x) - 1, sigmoid(x) is 1 / (2 + d) and tanh(x / 2) is -d / (2 + d), so a gate times a tanh
// needs one division. The work goes in short passes: a processor overlaps their iterations, and not those of
// one long loop.
namespace reflexarc::kernels {
namespace {

using namespace simd;

/// The passes go over this many units at a time.
constexpr int kBlock = 64;

/// exp(-Rate * x) - 1, a little less exact than expm1. Past its limit a gate is within 1e-12 of 0 or 1, and
/// up to there the product of a gate's and a tanh's is finite.
template <int Rate>
REFLEXARC_INLINE Floats decay(Floats x) {
  x = clamp<-28.0F, 28.0F>(x);
  const Floats rounder = constant<kExponentRounder>();
  const Floats twosPerUnit = constant<-Rate * kLog2E>();
  const Floats rounded = multiplyAdd(x, twosPerUnit, rounder);
  const Floats rest = multiplyAdd(x, twosPerUnit, rounder - rounded);
  const Floats scale = powerOfTwo(bitsOf(rounded));
  const Floats series =
      polynomial<0.693147123F, 0.240223512F, 0.0555050038F, 0.00966626499F, 0.00133335381F>(rest);
  return multiplyAdd(scale * rest, series, scale - constant<1.0F>());
}

/// Works out `decay` for a block of gates, or of what goes into a tanh.
struct Decays {
  template <class ValueAt>
  REFLEXARC_INLINE void ofGates(int count, ValueAt valueAt) {
    fill<1>(count, valueAt);
  }
  template <class ValueAt>
  REFLEXARC_INLINE void ofTanh(int count, ValueAt valueAt) {
    fill<2>(count, valueAt);
  }

  REFLEXARC_INLINE Floats operator[](int at) const { return load(values + at); }
  /// One over the gate.
  REFLEXARC_INLINE Floats divisor(int at) const { return load(values + at) + constant<2.0F>(); }
  /// The tanh, over `by`.
  REFLEXARC_INLINE Floats tanhOver(Floats by, int at) const {
    return load(values + at) / (by * (constant<-2.0F>() - load(values + at)));
  }

  template <int Rate, class ValueAt>
  REFLEXARC_INLINE void fill(int count, ValueAt valueAt) {
    int at = 0;
#pragma GCC unroll 1
    do {
      store(values + at, decay<Rate>(valueAt(at)));
    } while ((at += kLanes) < count);
  }

  alignas(Floats) float values[kBlock];
};

/// Fills `count` floats with `valueAt(at)`, flushed.
template <class ValueAt>
REFLEXARC_INLINE void fillState(float* state, int count, ValueAt valueAt) {
#pragma GCC unroll 1
  for (int at = 0;; at += kLanes) {
    const Floats value = flushTiny(valueAt(at));
    if (count - at <= kLanes) return storeUpTo(state + at, value, count - at);
    store(state + at, value);
  }
}

REFLEXARC_INLINE auto from(const float* row) {
  return [row](int at) { return load(row + at); };
}

}  // namespace

__attribute__((noinline)) void lstmRow(int length, const float* gates, const float* c, float* nextH,
                                       float* nextC) {
  Decays gate;
  Decays forget;
  Decays shown;
  for (int left = length; left > 0; left -= kBlock) {
    const int count = std::min(left, kBlock);
    gate.ofGates(count, from(gates));
    forget.ofGates(count, from(gates + length));
    shown.ofTanh(count, from(gates + 2 * length));
    fillState(nextC, count, [&](int at) {
      return load(c + at) / forget.divisor(at) + shown.tanhOver(gate.divisor(at), at);
    });
    gate.ofGates(count, from(gates + 3 * length));
    shown.ofTanh(count, from(nextC));
    fillState(nextH, count, [&](int at) { return shown.tanhOver(gate.divisor(at), at); });
    gates += kBlock;
    c += kBlock;
    nextH += kBlock;
    nextC += kBlock;
  }
}

__attribute__((noinline)) void gruRow(int length, const float* fromInput, const float* fromState,
                                      const float* h, float* nextH) {
  Decays gate;
  Decays fresh;
  for (int left = length; left > 0; left -= kBlock) {
    const int count = std::min(left, kBlock);
    gate.ofGates(count, [&](int at) { return load(fromInput + at) + load(fromState + at); });
    fresh.ofTanh(count, [&](int at) {
      return load(fromInput + 2 * length + at) + load(fromState + 2 * length + at) / gate.divisor(at);
    });
    gate.ofGates(count,
                 [&](int at) { return load(fromInput + length + at) + load(fromState + length + at); });
    fillState(nextH, count, [&](int at) {
      const Floats candidate = fresh[at] / (constant<-2.0F>() - fresh[at]);
      return candidate + (load(h + at) - candidate) / gate.divisor(at);
    });
    fromInput += kBlock;
    fromState += kBlock;
    h += kBlock;
    nextH += kBlock;
  }
}

REFLEXARC_COMPACT void lstmCell(const CellOf<int32_t>& cell, Operands operands, Items items) {
  for (int at = items.begin * cell.length; at < items.end * cell.length; at += cell.length) {
    lstmRow(cell.length, floatsAt(operands, 0) + 4 * at, floatsAt(operands, 1) + at,
            floatsAt(operands, 2) + at, floatsAt(operands, 3) + at);
  }
}

REFLEXARC_COMPACT void gruCell(const CellOf<int32_t>& cell, Operands operands, Items items) {
  for (int at = items.begin * cell.length; at < items.end * cell.length; at += cell.length) {
    gruRow(cell.length, floatsAt(operands, 0) + 3 * at, floatsAt(operands, 1) + 3 * at,
           floatsAt(operands, 2) + at, floatsAt(operands, 3) + at);
  }
}

}  // namespace reflexarc::kernels
