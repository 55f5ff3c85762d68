#include "kernels/recurrence.h"

#include "kernels/cells.h"
#include "kernels/tiles.h"

namespace reflexarc::kernels {
namespace {

using namespace simd;

/// Puts a sequence's inputs after its h.
REFLEXARC_INLINE void join(const float* h, int size, const float* inputs, float* joined) {
  static_assert(kMostJoinedInputs == kLanes);
  int at = 0;
#pragma GCC unroll 1
  do {
    store(joined + at, load(h + at));
  } while ((at += kLanes) < size);
  store(joined + size, load(inputs));
}

}  // namespace

REFLEXARC_COMPACT void recur(const RecurrenceOf<int32_t>& layer, Operands operands, Items items) {
  const auto [gates, size, joined, steps, batch] = layer;
  const bool isLstm = gates == 4;
  const int columns = gates * size;
  const int givenWidth = joined > 0 ? joined : columns;
  const int leftWidth = joined > 0 ? size + kMostJoinedInputs : size;
  const int outputOperand = joined > 0 ? 5 : 4;
  const float* packed = floatsAt(operands, 1);
  const float* bias = isLstm && joined == 0 ? nullptr : floatsAt(operands, outputOperand - 1);
  float* products = floatsAt(operands, outputOperand + 1);
  float* joinedRows = products + kRecurrenceRows * columns;
  int32_t leftOffsets[kRecurrenceRows];
  int32_t gateOffsets[kRecurrenceRows];
#pragma GCC unroll 1
  for (int row = 0; row < std::min(kRecurrenceRows, items.count()); ++row) {
    leftOffsets[row] = row * leftWidth;
    gateOffsets[row] = row * columns;
  }
  for (int first = items.begin; first < items.end; first += kRecurrenceRows) {
    const int rows = std::min(kRecurrenceRows, items.end - first);
    const Product block{
        columns, {rows, 1, size + joined, leftOffsets, leftOffsets}, gateOffsets, gateOffsets, false};
    const float* given = floatsAt(operands, 0) + first * givenWidth;
    const float* h = floatsAt(operands, 2) + first * size;
    const float* c = isLstm ? floatsAt(operands, 3) + first * size : nullptr;
    float* nextH = floatsAt(operands, outputOperand) + first * size;
    float* nextC = nextH + steps * batch * size;
    for (int step = 0; step < steps; ++step) {
      for (int row = 0; joined > 0 && row < rows; ++row)
        join(h + row * size, size, given + row * joined, joinedRows + row * leftWidth);
      const float* left = joined > 0 ? joinedRows : h;
      if (rows == 1 && columns % kWideTileColumns == 0) {
        multiplyRow(left, packed, size + joined, columns, bias ? bias : given, false, products);
      } else {
        multiplyRows(block, {left, packed, bias, bias ? nullptr : given, products, false});
      }
      for (int at = 0; at < rows * size; at += size) {
        if (isLstm) {
          lstmRow(size, products + 4 * at, c + at, nextH + at, nextC + at);
        } else {
          gruRow(size, given + 3 * at, products + 3 * at, h + at, nextH + at);
        }
      }
      h = nextH;
      c = nextC;
      nextH += batch * size;
      given += batch * givenWidth;
    }
  }
}

}  // namespace reflexarc::kernels
