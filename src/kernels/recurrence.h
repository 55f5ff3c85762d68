#pragma once

#include "kernels/routines.h"

namespace reflexarc::kernels {

template <class Word>
struct RecurrenceOf {
  /// 4 for an LSTM, and 3 for a GRU.
  Word gates;
  Word size;
  Word steps;
  Word batch;
};

/// The scratch space holds the gates of this many sequences.
inline constexpr int kRecurrenceRows = 32;

/// prim::kRecurrence, on packed weights. The items are the sequences.
void recur(const RecurrenceOf<int32_t>& layer, Operands operands, Items items);

}  // namespace reflexarc::kernels
