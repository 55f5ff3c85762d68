#include "kernels/general.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/random.h"

namespace reflexarc::kernels {
namespace {

constexpr int kRunLength = 64;

/// A stretch of one row of a grid.
struct Run {
  const Grid& grid;
  Operands operands;
  int plane = 0;
  int row = 0;
  int column = 0;
  int count = 0;

  /// Moves to the first run, or the next; false after the last.
  bool next() {
    if (grid.columns() == 0 || grid.rows() == 0) return false;
    column += count;
    if (column == grid.columns()) {
      column = 0;
      if (++row == grid.rows()) {
        row = 0;
        ++plane;
      }
    }
    count = std::min(kRunLength, grid.columns() - column);
    return plane < grid.planes;
  }

  __attribute__((noinline)) uint8_t* startOf(const Strided& operand) const {
    return operand.plane(operands, grid, plane).at(row, column);
  }
  void load(Dtype dtype, const Strided& operand, Wide* out) const {
    loadWide(dtype, startOf(operand), operand.strides[0], count, out);
  }
};

Wide neutralOf(Operation operation, Dtype dtype) {
  const bool isMax = operation == Operation::Maximum;
  if (!isMax && operation != Operation::Minimum) {
    const int64_t neutral = operation == Operation::Add ? 0 : 1;
    return isFloat(dtype) ? Wide{.real = static_cast<double>(neutral)} : Wide{.integer = neutral};
  }
  if (isFloat(dtype)) return {.real = isMax ? -INFINITY : INFINITY};
  if (dtype == Dtype::Bool || dtype == Dtype::Uint8) return {.integer = isMax ? 0 : UINT8_MAX};
  const int64_t largest = INT64_MAX >> (64 - 8 * bytesOf(dtype));
  return {.integer = isMax ? -largest - 1 : largest};
}

struct Line {
  const Wide* values;
  int length;
  bool isReal;

  bool isNan(int64_t at) const { return isReal && std::isnan(values[at].real); }
  __attribute__((noinline)) bool isAbove(int64_t a, int64_t b) const {
    if (!isReal) return values[a].integer > values[b].integer;
    return values[a].real > values[b].real || (isNan(a) && !isNan(b));
  }

  int64_t best(bool smallest) const {
    int found = 0;
    for (int i = 1; i < length && !isNan(found); ++i) {
      if (isNan(i) || (smallest ? isAbove(found, i) : isAbove(i, found))) found = i;
    }
    return found;
  }

  void sumUp(Wide* out) const {
    out[0] = values[0];
#pragma GCC unroll 1
    for (int i = 1; i < length; ++i) out[i] = compute(Operation::Add, isReal, out[i - 1], values[i]);
  }

  /// A heap needs no memory, and much less code than std::sort.
  void sort(bool falling, Wide* places) const {
    const auto comesFirst = [&](Wide a, Wide b) {
      if (isAbove(a.integer, b.integer)) return falling;
      return isAbove(b.integer, a.integer) ? !falling : a.integer < b.integer;
    };
    for (int i = 0; i < length; ++i) {
      places[i].integer = i;
      std::push_heap(places, places + i + 1, comesFirst);
    }
    std::sort_heap(places, places + length, comesFirst);
  }
};

}  // namespace

void map(const MapOf<int32_t>& map, Operands operands, Items /*items*/) {
  const Operation operation = map.operation;
  const bool isReal = isFloat(map.from);
  Wide a[kRunLength];
  Wide b[kRunLength];
  for (Run run{map.grid, operands}; run.next();) {
    run.load(map.from, map.a, a);
    if (takesTwo(operation)) run.load(map.from, map.b, b);
    if (operation != Operation::Copy) {
      const Wide* second = takesTwo(operation) ? b : a;
#pragma GCC unroll 1
      for (int i = 0; i < run.count; ++i) a[i] = compute(operation, isReal, a[i], second[i]);
    }
    storeWide(a, isReal, run.count, map.to, run.startOf(map.output), map.output.strides[0]);
  }
}

void choose(const ChooseOf<int32_t>& choose, Operands operands, Items /*items*/) {
  uint8_t* output = bytesAt(operands, 3);
  for (Run run{choose.grid, operands}; run.next();) {
    const uint8_t* condition = run.startOf(choose.condition);
    const uint8_t* whenTrue = run.startOf(choose.whenTrue);
    const uint8_t* whenFalse = run.startOf(choose.whenFalse);
#pragma GCC unroll 1
    for (int i = 0; i < run.count; ++i) {
      const uint8_t* chosen = condition[i * choose.condition.strides[0]] != 0
                                  ? whenTrue + i * choose.whenTrue.strides[0]
                                  : whenFalse + i * choose.whenFalse.strides[0];
#pragma clang loop vectorize(disable) unroll(disable)
      for (int byte = 0; byte < choose.itemBytes; ++byte) *output++ = chosen[byte];
    }
  }
}

void accumulate(const AccumulateOf<int32_t>& parameters, Operands operands, Items /*items*/) {
  const Operation operation = parameters.operation;
  const Dtype dtype = parameters.dtype;
  auto* totals = static_cast<Wide*>(operands[2]);
  std::fill_n(totals, parameters.outputCount, neutralOf(operation, dtype));
  // The gradients of convolutions come through here.
  const bool addsReals = operation == Operation::Add && isFloat(dtype);
  Wide terms[kRunLength];
  for (Run run{parameters.grid, operands}; run.next();) {
    run.load(dtype, parameters.source, terms);
    uint8_t* start = run.startOf(parameters.totals);
#pragma clang loop vectorize(disable) unroll(disable)
    for (int i = 0; i < run.count; ++i) {
      Wide& total = *reinterpret_cast<Wide*>(start + i * parameters.totals.strides[0]);
      total = addsReals ? Wide{.real = total.real + terms[i].real}
                        : compute(operation, isFloat(dtype), total, terms[i]);
    }
  }
  storeWide(totals, isFloat(dtype), parameters.outputCount, dtype, operands[1], bytesOf(dtype));
}

void alongLines(const LinesOf<int32_t>& lines, Operands operands, Items /*items*/) {
  const LineWork work = lines.work;
  const bool findsBest = work == LineWork::ArgMax || work == LineWork::ArgMin;
  const Dtype from = lines.dtype;
  const Dtype to = work == LineWork::CumSum ? from : Dtype::Int64;
  const int outLength = findsBest ? 1 : lines.length;
  auto* values = static_cast<Wide*>(operands[2]);
  Wide* out = values + lines.length;
  const Line line{values, lines.length, isFloat(from)};
  for (int at = 0; at < lines.outer * lines.inner; ++at) {
    const auto startIn = [&](int operand, int length, Dtype dtype) {
      return bytesAt(operands, operand) +
             (at / lines.inner * length * lines.inner + at % lines.inner) * bytesOf(dtype);
    };
    loadWide(from, startIn(0, lines.length, from), lines.inner * bytesOf(from), lines.length, values);
    if (findsBest) {
      out->integer = line.best(work == LineWork::ArgMin);
    } else if (work == LineWork::CumSum) {
      line.sumUp(out);
    } else {
      line.sort(work == LineWork::SortFalling, out);
    }
    storeWide(out, isFloat(to), outLength, to, startIn(1, outLength, to), lines.inner * bytesOf(to));
  }
}

void draw(const DrawOf<int32_t>& draw, Operands operands, Items items) {
  for (int key = items.begin; key < items.end; ++key) {
    Random random(static_cast<const uint64_t*>(operands[0])[key]);
#pragma GCC unroll 1
    for (int at = key * draw.countPerKey; at < (key + 1) * draw.countPerKey; ++at) {
      if (draw.dtype == Dtype::Float64) {
        static_cast<double*>(operands[1])[at] = draw.isNormal ? random.normal() : random.uniform();
      } else {
        // Rounding 53 bits to float32 could give 1.
        floatsAt(operands, 1)[at] = static_cast<float>(
            draw.isNormal ? random.normal() : static_cast<double>(random.bits() >> 40) * 0x1p-24);
      }
    }
  }
}

}  // namespace reflexarc::kernels
