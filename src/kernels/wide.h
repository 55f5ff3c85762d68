#pragma once

#include "core/dtype.h"
#include "kernels/layout.h"
#include "kernels/operations.h"

// What the general kernels share. They compute every dtype as a double or an int64.
namespace reflexarc::kernels {

union Wide {
  double real;
  int64_t integer;
};

/// Reads elements that are `stride` bytes apart: floats as reals, and the rest as integers.
void loadWide(Dtype dtype, const void* source, int stride, int count, Wide* out);
/// Reals become integers by truncating, and saturate at 64 bits with NaN as zero. Narrower integers wrap.
void storeWide(const Wide* values, bool areReal, int count, Dtype dtype, void* target, int stride);

constexpr int bytesOf(Dtype computed) {
  if (computed == Dtype::Float64 || computed == Dtype::Int64) return 8;
  return computed == Dtype::Float32 || computed == Dtype::Int32 ? 4 : 1;
}

// By Operation; null for one that is not defined so. One of a single operand ignores the second.
extern double (*const kRealFunctions[])(double, double);
extern int64_t (*const kIntegerFunctions[])(int64_t, int64_t);

inline Wide compute(Operation operation, bool isReal, Wide a, Wide b) {
  if (isReal) return {.real = kRealFunctions[indexOf(operation)](a.real, b.real)};
  return {.integer = kIntegerFunctions[indexOf(operation)](a.integer, b.integer)};
}

}  // namespace reflexarc::kernels
