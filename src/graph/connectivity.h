#pragma once

#include "graph/node.h"

namespace reflexarc {

/// The positions of the targets that a gradient of `y` reaches. A variable's reference stands for all its
/// reads. With `stopAtTargets`, nothing passes through one target to another.
Dims connectedTargets(const Value& y, const Values& targets, bool stopAtTargets);

}  // namespace reflexarc
