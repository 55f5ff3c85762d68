#pragma once

#include "kernels/routines.h"

// Layers that work on one row of [items, length] at a time. No size may be zero.
namespace reflexarc::kernels {

template <class Word>
struct SoftmaxOf {
  Word length;
  Coded<Word, bool> logarithm;
};

/// Unless it takes the logarithm, the output may be the input.
void softmax(const SoftmaxOf<int32_t>& parameters, Operands operands, Items items);

template <class Word>
struct NormalizeOf {
  Word length;
  Coded<Word, float> epsilon;
  /// Whether two more inputs give a row to multiply by and one to add.
  Coded<Word, bool> isScaled;
};

/// (x - mean) / sqrt(variance + epsilon).
void normalize(const NormalizeOf<int32_t>& parameters, Operands operands, Items items);

}  // namespace reflexarc::kernels
