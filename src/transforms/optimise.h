#pragma once

#include "graph/node.h"

// These passes see lowered graphs: every shape is concrete and there are no effects. Results keep their
// order and types.
namespace reflexarc {

/// Drops markers, shares equal nodes, and merges reshapes and transposes that follow each other.
Values simplify(const Values& roots);

/// Replaces patterns in a simplified graph by fused operators. It treats `cond` and `loop` as opaque.
Values fuse(const Values& roots);

/// `simplify`, and with `fusing` then `fuse` and `simplify` again: on the graph and on every body in it.
Values optimise(const Values& roots, bool fusing);

}  // namespace reflexarc
