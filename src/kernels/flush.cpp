#include "kernels/flush.h"

#include <cmath>

namespace reflexarc::kernels {

void copyFlushingTiny(const float* source, size_t count, float* target) {
  for (size_t i = 0; i < count; ++i) target[i] = std::abs(source[i]) < 0x1p-100F ? 0.0F : source[i];
}

}  // namespace reflexarc::kernels
