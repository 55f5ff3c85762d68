#pragma once

#include <optional>

#include "graph/variable.h"

// Values of a lowered graph that are another one with some rows written, and so could take its place.
namespace reflexarc {

/// Which input of its node that other one is: the first of a scatter or a reshape, or the capture that both
/// branches of a `cond` give back, with or without such writes.
std::optional<size_t> basisOf(const Value& value);

/// The variable, among those that the plan writes, to which the bases lead back. Null if there is none.
VariablePtr variableBehind(const Value& value);

}  // namespace reflexarc
