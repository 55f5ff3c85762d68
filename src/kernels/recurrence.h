#pragma once

#include "kernels/routines.h"

namespace reflexarc::kernels {

template <class Word>
struct RecurrenceOf {
  /// 4 for an LSTM, and 3 for a GRU.
  Word gates;
  Word size;
  /// How many of the layer's inputs join h in its product, up to kMostJoinedInputs; or 0.
  Word joined;
  Word steps;
  Word batch;
};

inline constexpr int kMostJoinedInputs = 4;
/// The scratch space holds the gates of this many sequences, and then their h with room for joined inputs.
inline constexpr int kRecurrenceRows = 32;

/// prim::kRecurrence, on packed weights. The items are the sequences.
void recur(const RecurrenceOf<int32_t>& layer, Operands operands, Items items);

}  // namespace reflexarc::kernels
