#include "kernels/rows.h"

#include <algorithm>
#include <cstddef>

#include "kernels/functions.h"

namespace reflexarc::kernels {
namespace {

using namespace simd;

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

}  // namespace reflexarc::kernels
