#pragma once

#include "checkpoint/object_graph.h"

namespace reflexarc {

/// A map from file name to bytes, with each variable stored once. The one option is `format`.
Dynamic save(const ObjectGraph& graph, const Dynamic& options = {});

}  // namespace reflexarc
