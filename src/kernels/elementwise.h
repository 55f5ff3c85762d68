#pragma once

#include "kernels/layout.h"
#include "kernels/operations.h"

// Elementwise operations on float32, four lanes at a time.
namespace reflexarc::kernels {

/// The columns of `output` are adjacent; those of an operand are adjacent or all the same element.
/// An operand may be the output. The end of a row goes through the same vector code as the rest.
using PlaneKernel = void (*)(int rows, int columns, const Plane& output, const Plane& a, const Plane& b);

/// By Operation; null for one that has no lanes.
extern const PlaneKernel kPlaneKernels[];

template <class Word>
struct LinkOf {
  Coded<Word, Operation> operation;
  /// Each is the place of an operand in the chain's list.
  Word a;
  Word b;
};

/// After it come `layoutCount` Strided, the last for the output, and then the links.
template <class Word>
struct ChainOf {
  GridOf<Word> grid;
  Word layoutCount;
  Word linkCount;
};
using Chain = ChainOf<int32_t>;

/// Runs the links in turn on one block of the output after another, so that it stays in cache. The items are
/// the output's elements.
void chain(const Chain& chain, Operands operands, Items items);

}  // namespace reflexarc::kernels
