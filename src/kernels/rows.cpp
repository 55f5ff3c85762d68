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

/// Fills a row with `valueAt(at)`.
template <class ValueAt>
REFLEXARC_INLINE void mapRow(float* row, int length, ValueAt valueAt) {
  int at = 0;
#pragma GCC unroll 1
  for (; at + kLanes <= length; at += kLanes) store(row + at, valueAt(at));
  if (at < length) storeUpTo(row + at, valueAt(at), length - at);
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

// Each pass over a row ends in a long chain of dependent instructions. One pass over several rows overlaps
// them.
constexpr int kRowsAtOnce = 4;

template <class Pass>
REFLEXARC_INLINE void eachRow(int rows, ptrdiff_t length, const float* x, float* output, Pass pass) {
#pragma GCC unroll 1
  for (int row = 0; row < rows; ++row) pass(row, x + row * length, output + row * length);
}

/// The sigmoid, to an absolute error of 2e-7. Through tanh, a cell's constants all fit in registers.
REFLEXARC_INLINE Floats gate(Floats x) {
  const Floats half = constant<0.5F>();
  return multiplyAdd(tanh(x * half), half, half);
}

}  // namespace

void softmax(const SoftmaxOf<int32_t>& parameters, Operands operands, Items items) {
  const int length = parameters.length;
  const bool logarithm = parameters.logarithm;
  const float* x = floatsAt(operands, 0) + items.begin * length;
  float* output = floatsAt(operands, 1) + items.begin * length;
  for (int rows = items.count(); rows > 0; rows -= kRowsAtOnce) {
    const int count = std::min(rows, kRowsAtOnce);
    Floats largest[kRowsAtOnce];
    Floats total[kRowsAtOnce];
    eachRow(count, length, x, output,
            [&](int row, const float* from, float* /*to*/) { largest[row] = largestOf(from, length); });
    eachRow(count, length, x, output, [&](int row, const float* from, float* to) {
      const Floats peak = largest[row];
      total[row] = sumRow<1>(length, [&](int at, int left) {
        const Floats power = boundedExp(load(from + at) - peak);
        storeUpTo(to + at, power, left);
        return power;
      });
    });
    eachRow(count, length, x, output, [&](int row, const float* from, float* to) {
      if (logarithm) {
        const Floats shift = nanWhere(isNan(total[row]), normalLog(total[row], Floats{}));
        mapRow(to, length, [&](int at) { return load(from + at) - largest[row] - shift; });
      } else {
        const Floats share = constant<1.0F>() / total[row];
        mapRow(to, length, [&](int at) { return load(to + at) * share; });
      }
    });
    x += count * length;
    output += count * length;
  }
}

void normalize(const NormalizeOf<int32_t>& parameters, Operands operands, Items items) {
  const int length = parameters.length;
  const float epsilon = parameters.epsilon;
  const float* x = floatsAt(operands, 0) + items.begin * length;
  const float* scale = parameters.isScaled ? floatsAt(operands, 1) : nullptr;
  const float* shift = parameters.isScaled ? floatsAt(operands, 2) : nullptr;
  float* output = floatsAt(operands, parameters.isScaled ? 3 : 1) + items.begin * length;
  const Floats size = splat(static_cast<float>(length));
  for (int rows = items.count(); rows > 0; rows -= kRowsAtOnce) {
    const int count = std::min(rows, kRowsAtOnce);
    Floats means[kRowsAtOnce];
    Floats factors[kRowsAtOnce];
    eachRow(count, length, x, output, [&](int row, const float* from, float* /*to*/) {
      means[row] = sumRow<4>(length, [&](int at, int /*left*/) { return load(from + at); }) / size;
    });
    eachRow(count, length, x, output, [&](int row, const float* from, float* /*to*/) {
      const Floats squares = sumRow<4>(length, [&, mean = means[row]](int at, int /*left*/) {
        const Floats centred = load(from + at) - mean;
        return centred * centred;
      });
      factors[row] = constant<1.0F>() / squareRoot(squares / size + splat(epsilon));
    });
    eachRow(count, length, x, output, [&](int row, const float* from, float* to) {
      const auto standard = [&, mean = means[row], factor = factors[row]](int at) {
        return (load(from + at) - mean) * factor;
      };
      if (scale == nullptr) return mapRow(to, length, standard);
      mapRow(to, length,
             [&](int at) { return multiplyAdd(standard(at), load(scale + at), load(shift + at)); });
    });
    x += count * length;
    output += count * length;
  }
}

void lstmCell(const CellOf<int32_t>& cell, Operands operands, Items items) {
  const int length = cell.length;
  const ptrdiff_t size = length;
  for (int row = items.begin; row < items.end; ++row) {
    const float* gates = floatsAt(operands, 0) + 4 * row * size;
    const float* c = floatsAt(operands, 1) + row * size;
    float* nextH = floatsAt(operands, 2) + row * size;
    float* nextC = floatsAt(operands, 3) + row * size;
    // Two short loops overlap their iterations better than one long one.
    eachVector(length, [&](int at, int left) {
      const Floats written = gate(load(gates + at)) * tanh(load(gates + 2 * size + at));
      storeUpTo(nextC + at, flushTiny(multiplyAdd(gate(load(gates + size + at)), load(c + at), written)),
                left);
    });
    eachVector(length, [&](int at, int left) {
      storeUpTo(nextH + at, flushTiny(gate(load(gates + 3 * size + at)) * tanh(load(nextC + at))), left);
    });
  }
}

void gruCell(const CellOf<int32_t>& cell, Operands operands, Items items) {
  const int length = cell.length;
  const ptrdiff_t size = length;
  for (int row = items.begin; row < items.end; ++row) {
    const float* fromInput = floatsAt(operands, 0) + 3 * row * size;
    const float* fromState = floatsAt(operands, 1) + 3 * row * size;
    const float* h = floatsAt(operands, 2) + row * size;
    float* nextH = floatsAt(operands, 3) + row * size;
    eachVector(length, [&](int at, int left) {
      const Floats reset = gate(load(fromInput + at) + load(fromState + at));
      const Floats update = gate(load(fromInput + size + at) + load(fromState + size + at));
      const Floats fresh =
          tanh(multiplyAdd(reset, load(fromState + 2 * size + at), load(fromInput + 2 * size + at)));
      storeUpTo(nextH + at, flushTiny(multiplyAdd(update, load(h + at) - fresh, fresh)), left);
    });
  }
}

}  // namespace reflexarc::kernels
