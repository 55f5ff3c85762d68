#include "kernels/recurrence.h"

#include "kernels/rows.h"
#include "kernels/tiles.h"

namespace reflexarc::kernels {

REFLEXARC_COMPACT void recur(const RecurrenceOf<int32_t>& layer, Operands operands, Items items) {
  const auto& [gates, size, steps, batch] = layer;
  const bool isLstm = gates == 4;
  const int columns = gates * size;
  const ptrdiff_t stepFloats = static_cast<ptrdiff_t>(batch) * size;
  float* fromState = floatsAt(operands, 5);
  int32_t stateOffsets[kRecurrenceRows];
  int32_t gateOffsets[kRecurrenceRows];
#pragma GCC unroll 1
  for (int row = 0; row < std::min(kRecurrenceRows, items.count()); ++row) {
    stateOffsets[row] = row * size;
    gateOffsets[row] = row * columns;
  }
  for (int first = items.begin; first < items.end; first += kRecurrenceRows) {
    const Items rows{0, std::min(kRecurrenceRows, items.end - first)};
    const Product block{
        columns, {rows.end, 1, size, stateOffsets, stateOffsets}, gateOffsets, gateOffsets, false};
    float* fromInput = floatsAt(operands, 0) + first * columns;
    float* h = floatsAt(operands, 2) + first * size;
    float* nextH = floatsAt(operands, 4) + first * size;
    float* c = isLstm ? floatsAt(operands, 3) + first * size : nullptr;
    float* nextC = nextH + steps * stepFloats;
    for (int step = 0; step < steps; ++step) {
      const float* bias = isLstm ? nullptr : floatsAt(operands, 3);
      multiplyRows(block, {h, floatsAt(operands, 1), bias, isLstm ? fromInput : nullptr, fromState, false});
      if (isLstm) {
        void* const cell[] = {fromState, c, nextH, nextC};
        lstmCell({size}, cell, rows);
      } else {
        void* const cell[] = {fromInput, fromState, h, nextH};
        gruCell({size}, cell, rows);
      }
      h = nextH;
      c = nextC;
      nextH += stepFloats;
      fromInput += gates * stepFloats;
    }
  }
}

}  // namespace reflexarc::kernels
