#pragma once

#include "graph/primitive.h"

namespace reflexarc {

/// For the fused operators that multiply by weights; nothing for any other.
Kernel productKernel(const Node& node);

}  // namespace reflexarc
