#pragma once

#include "graph/primitive.h"

namespace reflexarc {

/// The tuned kernel for a node, or an empty one. Without one the planner takes the reference kernel, or
/// else plans the decomposition. Static nodes, such as packed weights, come here too.
Kernel fastKernel(const Node& node);

}  // namespace reflexarc
