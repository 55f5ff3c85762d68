#include "kernels/rows.h"

#include <algorithm>
#include <cstddef>

#include "kernels/functions.h"

namespace reflexarc::kernels {
namespace {

using namespace simd;

/// Calls `body(at, left)` for each vector of a row, where `left` counts the floats from `at` to the end.
template <class Body>
REFLEXARC_INLINE void eachVector(int length, Body body) {
  int at = 0;
#pragma GCC unroll 1
  do {
    body(at, length - at);
    at += kLanes;
  } while (at < length);
}

/// The total of `term(at, left)` over a row, in every lane. Long rows are added in parts, to round less.
/// Quick terms are taken `Ways` at a time, so that they do not wait for each other's addition.
template <int Ways, class Term>
REFLEXARC_INLINE Floats sumRow(int length, Term term) {
  constexpr int kPart = 1024;
  Floats total{};
  for (int at = 0; at < length;) {
    const int end = std::min(at + kPart, length);
    Floats parts[Ways] = {};
#pragma GCC unroll 1
    for (; at + Ways * kLanes <= end; at += Ways * kLanes) {
      for (int way = 0; way < Ways; ++way) parts[way] += term(at + way * kLanes, kLanes);
    }
#pragma GCC unroll 1
    for (; at < end; at += kLanes) parts[0] += keep(firstLanes(end - at), term(at, end - at));
    for (const Floats& part : parts) total += part;
  }
  return sumLanes(total);
}

REFLEXARC_INLINE Floats largestOf(const float* x, int length) {
  const Floats lowest = constant<-kInfinity>();
  Floats largest = lowest;
  int at = 0;
#pragma GCC unroll 1
  for (; at + kLanes <= length; at += kLanes) largest = atLeast(largest, load(x + at));
  largest = atLeast(largest, select(firstLanes(length - at), load(x + at), lowest));
  largest = atLeast(largest, swapHalves(largest));
  return atLeast(largest, swapNeighbours(largest));
}

}  // namespace

void softmax(const float* x, int rows, int length, bool logarithm, float* output) {
  for (int row = 0; row < rows; ++row, x += length, output += length) {
    const Floats largest = largestOf(x, length);
    const Floats total = sumRow<1>(length, [&](int at, int left) {
      const Floats power = boundedExp(load(x + at) - largest);
      storeUpTo(output + at, power, left);
      return power;
    });
    if (logarithm) {
      const Floats shift = nanWhere(isNan(total), normalLog(total, Floats{}));
      eachVector(length,
                 [&](int at, int left) { storeUpTo(output + at, load(x + at) - largest - shift, left); });
    } else {
      eachVector(length, [&](int at, int left) { storeUpTo(output + at, load(output + at) / total, left); });
    }
  }
}

void normalize(const float* x, int rows, int length, float epsilon, float* output) {
  const Floats count = splat(static_cast<float>(length));
  for (int row = 0; row < rows; ++row, x += length, output += length) {
    const Floats mean = sumRow<4>(length, [&](int at, int /*left*/) { return load(x + at); }) / count;
    const Floats squares = sumRow<4>(length, [&](int at, int /*left*/) {
      const Floats centred = load(x + at) - mean;
      return centred * centred;
    });
    const Floats scale = splat(1) / squareRoot(squares / count + splat(epsilon));
    eachVector(length,
               [&](int at, int left) { storeUpTo(output + at, (load(x + at) - mean) * scale, left); });
  }
}

void lstmCell(const float* gates, const float* c, int rows, int length, float* nextH, float* nextC) {
  const ptrdiff_t size = length;
  for (int row = 0; row < rows; ++row, gates += 4 * size, c += size, nextH += size, nextC += size) {
    // Two short loops overlap their iterations better than one long one.
    eachVector(length, [&](int at, int left) {
      const Floats written = sigmoid(load(gates + at)) * tanh(load(gates + 2 * size + at));
      storeUpTo(nextC + at, flushTiny(multiplyAdd(sigmoid(load(gates + size + at)), load(c + at), written)),
                left);
    });
    eachVector(length, [&](int at, int left) {
      storeUpTo(nextH + at, flushTiny(sigmoid(load(gates + 3 * size + at)) * tanh(load(nextC + at))), left);
    });
  }
}

void gruCell(const float* fromInput, const float* fromState, const float* h, int rows, int length,
             float* nextH) {
  const ptrdiff_t size = length;
  for (int row = 0; row < rows;
       ++row, fromInput += 3 * size, fromState += 3 * size, h += size, nextH += size) {
    eachVector(length, [&](int at, int left) {
      const Floats reset = sigmoid(load(fromInput + at) + load(fromState + at));
      const Floats update = sigmoid(load(fromInput + size + at) + load(fromState + size + at));
      const Floats fresh =
          tanh(multiplyAdd(reset, load(fromState + 2 * size + at), load(fromInput + 2 * size + at)));
      storeUpTo(nextH + at, flushTiny(multiplyAdd(update, load(h + at) - fresh, fresh)), left);
    });
  }
}

}  // namespace reflexarc::kernels
