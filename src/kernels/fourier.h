#pragma once

#include "kernels/routines.h"

namespace reflexarc::kernels {

/// A stage costs its radix for each point. Lengths with a larger prime factor go through a convolution.
inline constexpr int kLargestRadix = 31;
/// Two buffers of four complex numbers.
inline constexpr int kFourierScratchPerPoint = 64;

template <class Word>
struct SignalOf {
  Word points;
  /// 1 for real numbers, and 2 for complex ones.
  Word parts;
};

template <class Word>
struct FourierOf {
  Word length;
  SignalOf<Word> input;
  SignalOf<Word> output;
  Coded<Word, bool> isInverse;
};

/// prim::kFourier. The items are the signals.
void fourier(const FourierOf<int32_t>& transform, Operands operands, Items items);

}  // namespace reflexarc::kernels
