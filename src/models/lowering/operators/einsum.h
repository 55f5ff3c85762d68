#pragma once

#include <string_view>

#include "graph/node.h"

namespace reflexarc::models {

/// NumPy's `einsum` on concrete shapes, as a chain of matrix products. Throws `format` for a bad equation.
Value einsum(std::string_view equation, const Values& operands);

}  // namespace reflexarc::models
