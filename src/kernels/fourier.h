#pragma once

namespace reflexarc::kernels {

/// A stage costs its radix for each point. Lengths with a larger prime factor go through a convolution.
inline constexpr int kLargestRadix = 31;

}  // namespace reflexarc::kernels
