#pragma once

#include "kernels/wide.h"

// Kernels for every dtype and layout, each as one item. They serve what has no tuned kernel, fold constants,
// and are the reference that the tuned ones are checked against.
namespace reflexarc::kernels {

template <class Word>
struct MapOf {
  GridOf<Word> grid;
  Coded<Word, Operation> operation;
  Coded<Word, Dtype> from;
  Coded<Word, Dtype> to;
  StridedOf<Word> a;
  StridedOf<Word> b;
  StridedOf<Word> output;
};

/// One elementwise operation. With Copy, a cast.
void map(const MapOf<int32_t>& map, Operands operands, Items items);

template <class Word>
struct ChooseOf {
  GridOf<Word> grid;
  Word itemBytes;
  StridedOf<Word> condition;
  StridedOf<Word> whenTrue;
  StridedOf<Word> whenFalse;
};

/// Fills its fourth operand in row-major order.
void choose(const ChooseOf<int32_t>& choose, Operands operands, Items items);

template <class Word>
struct AccumulateOf {
  GridOf<Word> grid;
  /// Add, Mul, Maximum or Minimum.
  Coded<Word, Operation> operation;
  Coded<Word, Dtype> dtype;
  Word outputCount;
  StridedOf<Word> source;
  /// Over the scratch space, which has a Wide for each element of the output.
  StridedOf<Word> totals;
};

/// Combines each element of the input into one of the output: reductions, and adding patches back up.
void accumulate(const AccumulateOf<int32_t>& parameters, Operands operands, Items items);

enum class LineWork : uint8_t { ArgMax, ArgMin, CumSum, SortRising, SortFalling };

/// The input is [outer, length, inner]. The scratch space has room for two lines of Wide.
template <class Word>
struct LinesOf {
  Coded<Word, LineWork> work;
  Coded<Word, Dtype> dtype;
  Word outer;
  Word length;
  Word inner;
};

/// NaN is above every number, and also wins an ArgMin. Sorting is stable, and gives places.
void alongLines(const LinesOf<int32_t>& lines, Operands operands, Items items);

template <class Word>
struct DrawOf {
  Coded<Word, Dtype> dtype;
  Coded<Word, bool> isNormal;
  Word countPerKey;
};

/// Random numbers for each of the int64 keys, which are the items.
void draw(const DrawOf<int32_t>& draw, Operands operands, Items items);

}  // namespace reflexarc::kernels
