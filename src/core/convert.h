#pragma once

#include <cstddef>
#include <cstdint>

#include "core/dtype.h"

// Every dtype converts through double or int64, so n dtypes need 4n loops and not n squared.
// Strides count elements. Sources may be misaligned; destinations are contiguous.
namespace reflexarc {

void loadReals(Dtype dtype, const void* source, ptrdiff_t stride, size_t count, double* out);
/// Floats truncate toward zero and saturate; NaN gives zero.
void loadIntegers(Dtype dtype, const void* source, ptrdiff_t stride, size_t count, int64_t* out);
/// `dtype` must be a computed one.
void storeReals(const double* values, ptrdiff_t stride, size_t count, Dtype dtype, void* out);
/// Narrower integers wrap. `dtype` must be a computed one.
void storeIntegers(const int64_t* values, ptrdiff_t stride, size_t count, Dtype dtype, void* out);

/// From any numeric dtype to a computed one.
void convertElements(Dtype from, const void* source, size_t count, Dtype to, void* out);

int64_t saturatingInteger(double value);

}  // namespace reflexarc
