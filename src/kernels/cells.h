#pragma once

#include "kernels/routines.h"

// The cells of recurrent layers. They flush tiny state to zero, so that state which decays never becomes
// subnormal.
namespace reflexarc::kernels {

/// The items are rows of this length, which may not be zero.
template <class Word>
struct CellOf {
  Word length;
};

/// (gates, c) to (h, c). The gates are [items, 4, length], in the order i f g o.
void lstmCell(const CellOf<int32_t>& cell, Operands operands, Items items);
void lstmRow(int length, const float* gates, const float* c, float* nextH, float* nextC);

/// (fromInput, fromState, h) to h. Both projections are [items, 3, length], in the order r z n.
void gruCell(const CellOf<int32_t>& cell, Operands operands, Items items);
void gruRow(int length, const float* fromInput, const float* fromState, const float* h, float* nextH);

}  // namespace reflexarc::kernels
