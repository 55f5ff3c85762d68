#pragma once

#include "kernels/layout.h"

// No size may be zero. The order of a sum depends on its length alone.
namespace reflexarc::kernels {

enum class Reduction : uint8_t { Sum, Max, Min };

template <class Word>
struct ReduceOf {
  Coded<Word, Reduction> reduction;
  Word length;
  Word inner;
};

/// From [items, length, inner] to [items, inner].
void reduce(const ReduceOf<int32_t>& parameters, Operands operands, Items items);

/// From [items, length] to the place of the first Max or Min of each row. NaN beats every number.
void argBest(const ReduceOf<int32_t>& parameters, Operands operands, Items items);

/// Whether none is infinite or NaN.
bool areFinite(const float* x, size_t count);

/// Offsets count floats, and those of the taps follow.
template <class Word>
struct TapsOf {
  GridOf<Word> grid;
  StridedOf<Word> rows;
  Word taps;
  Word channels;
  Coded<Word, Reduction> reduction;
};

/// The Sum or Max of each row's taps, to [items, channels]: channels-last pooling.
void reduceTaps(const TapsOf<int32_t>& parameters, Operands operands, Items items);

}  // namespace reflexarc::kernels
