#pragma once

#include "kernels/layout.h"

namespace reflexarc::kernels {

/// From one operand to the next. The items are bytes.
void move(const NoParameters& none, Operands operands, Items items);

/// The same for floats, turning magnitudes under 2^-100 into zero: state that decays would otherwise bring
/// subnormal numbers into every product, which many processors compute far more slowly.
void moveFlushing(const NoParameters& none, Operands operands, Items items);

template <class Word>
struct CopiedPartOf {
  GridOf<Word> grid;
  StridedOf<Word> source;
  StridedOf<Word> target;
};

/// Its parts follow it.
template <class Word>
struct CopyOf {
  Word partCount;
  Word itemBytes;
  Word output;
};
using Copy = CopyOf<int32_t>;

/// Copies parts in turn, as one item: elements of 1, 4 or 8 bytes, between any two layouts that do not
/// overlap. It is fastest when the target's columns are adjacent, and the source's columns or rows.
void copy(const Copy& copy, Operands operands, Items items);

}  // namespace reflexarc::kernels
