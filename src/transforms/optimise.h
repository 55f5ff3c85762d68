#pragma once

#include "graph/node.h"

// These passes see lowered graphs: every shape is concrete and there are no effects. Results keep their
// order and types.
namespace reflexarc {

/// Replaces patterns in a simplified graph by fused operators. It treats `cond` and `loop` as opaque.
Values fuse(Values roots);

/// Simplifies, and with `fusing` then fuses and simplifies again: the graph and every body in it.
Values optimise(Values roots, bool fusing);

}  // namespace reflexarc
