#pragma once

#include "graph/node.h"

namespace reflexarc {

/// A hash of what a node does, leaving out its inputs and bodies.
uint64_t operationHash(const Node& node);
bool sameOperation(const Node& a, const Node& b);

/// A hash of all that computes a static value: equal in every plan that needs the same value.
uint64_t staticHash(const Value& value);
bool sameStaticValue(const Value& a, const Value& b);

}  // namespace reflexarc
