#pragma once

#include "graph/primitive.h"

namespace reflexarc {

/// Makes a kernel that takes a body's parameters, then its outputs, then scratch space.
using BodyCompiler = std::function<Kernel(const Body&)>;

/// The kernel of a `cond` or `loop` node.
Kernel controlKernel(const Node& node, const BodyCompiler& compile);

}  // namespace reflexarc
