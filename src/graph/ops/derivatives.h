#pragma once

#include "graph/primitive.h"

namespace reflexarc {

/// The gradient rule of every smooth elementwise operation.
Values elementwiseGradient(const Backward& backward);

}  // namespace reflexarc
