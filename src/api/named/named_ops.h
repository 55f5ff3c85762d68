#pragma once

#include "api/dynamic.h"

namespace reflexarc {

/// Records one of the public `ops` from arguments as a caller wrote them. Gives a value, or a list of them.
Dynamic applyNamedOp(const std::string& name, const Dynamic::List& arguments);

}  // namespace reflexarc
