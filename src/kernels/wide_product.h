#pragma once

#include "kernels/wide.h"

namespace reflexarc::kernels {

/// Row-major matrices. Unless the dtype has 8 bytes, the scratch space has room for one of each as Wide.
template <class Word>
struct WideProductOf {
  GridOf<Word> matrices;
  StridedOf<Word> left;
  StridedOf<Word> right;
  Coded<Word, Dtype> dtype;
  Word matrixCount;
  Word rows;
  Word depth;
  Word columns;
};

/// Multiplies floats as float64, and integers as 64 bits that wrap, as one item. Every sum runs along the
/// depth in order, so a row's bits do not depend on the rows beside it.
void multiplyWidely(const WideProductOf<int32_t>& product, Operands operands, Items items);

}  // namespace reflexarc::kernels
