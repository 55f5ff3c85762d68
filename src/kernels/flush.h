#pragma once

#include <cstddef>

namespace reflexarc::kernels {

/// Copies, turning magnitudes under 2^-100 into zero: state that decays would otherwise bring subnormal
/// numbers into every product, which many processors compute far more slowly.
void copyFlushingTiny(const float* source, size_t count, float* target);

}  // namespace reflexarc::kernels
