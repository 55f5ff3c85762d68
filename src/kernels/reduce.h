#pragma once

#include "kernels/layout.h"

// No size may be zero. The order of a sum depends on its length alone.
namespace reflexarc::kernels {

enum class Reduction : uint8_t { Sum, Max, Min };

/// From [outer, length, inner] to [outer, inner].
void reduce(Reduction reduction, const float* x, int outer, int length, int inner, float* output);

/// From [rows, length] to the first largest or smallest of each row. NaN beats every number.
void argBest(const float* x, int rows, int length, bool smallest, int64_t* output);

/// Channels-last pooling: the Sum or Max of each row's runs, to [rows, run].
void pool(Reduction reduction, const Patches& patches, const float* x, float* output);

/// A channels-last depthwise convolution, with weights [taps, run].
void weighTaps(const Patches& patches, const float* x, const float* weights, float* output);

}  // namespace reflexarc::kernels
