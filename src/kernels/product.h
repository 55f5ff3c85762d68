#pragma once

#include "kernels/elementwise.h"
#include "kernels/layout.h"

// Matrix products on packed weights. Offsets count floats.
namespace reflexarc::kernels {

/// One of a step's buffers, and where each matrix starts in it.
struct ProductOperand {
  int buffer = 0;
  /// Null for an operand that is left out.
  const int32_t* starts = nullptr;
};

inline constexpr int kProductOperands = 5;

/// activation(left * weights + bias + residual), for each of several matrices.
struct Product {
  int matrices = 1;
  int columns = 0;
  Patches patches;
  ProductOperand left;
  ProductOperand packed;
  /// One value for each column.
  ProductOperand bias;
  ProductOperand residual;
  ProductOperand output;
  /// Where each row starts. Those of the output are evenly spaced.
  const int32_t* residualOffsets = nullptr;
  const int32_t* outputOffsets = nullptr;
  /// Applied in registers.
  bool relu = false;
  /// Applied to each block of rows while it is in cache, with `parameter` as its second operand. May be null.
  PlaneKernel activation = nullptr;
  float parameter = 0;
  /// Where the buffer of `packed` holds the least and the greatest weight. Without them, no zero is skipped.
  int weightRange = -1;
};

/// Packed weights are [panels, depth, kPanelWidth], with zeros after the last column.
inline constexpr int kPanelWidth = 8;
/// With up to this many columns they are [columns, depth] instead, and the lanes run along the depth.
inline constexpr int kNarrowColumns = 4;

/// With fewer, finding the zeros of a row costs more than skipping them saves.
inline constexpr int kFewestSparseColumns = 64;

/// No size may be zero. Every tile adds in the same order, so a row's bits do not depend on the rows beside
/// it.
void multiply(const Product& product, void* const* buffers);

}  // namespace reflexarc::kernels
