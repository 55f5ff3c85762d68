#pragma once

#include "kernels/wide.h"

// Reading and writing at computed indices, each as one item. They stop at an index that is out of range.
namespace reflexarc::kernels {

/// Rows of x [batches, slabs, sizes..., width], named by int64 indices [batches, count, depth]. What they
/// pick is [batches, slabs, count, width].
template <class Word>
struct PicksOf {
  Word batches;
  Word slabs;
  Word count;
  Word depth;
  Word rowBytes;
  Coded<Word, bool> wrapsNegative;
  Word sizes[kMaxAxes] = {};
};
using Picks = PicksOf<int32_t>;

/// (x, indices) to what they pick.
bool gather(const Picks& picks, Operands operands, Items items);

template <class Word>
struct ScatterOf {
  PicksOf<Word> picks;
  /// How an update joins what is there; with Copy it replaces it.
  Coded<Word, Operation> operation;
  Coded<Word, Dtype> dtype;
  Word wholeBytes;
};

/// (x, indices, updates) to x with the updates, applied in order. The output may be x itself.
bool scatter(const ScatterOf<int32_t>& scatter, Operands operands, Items items);

}  // namespace reflexarc::kernels
