#pragma once

#include <optional>

#include "api/nests.h"
#include "graph/variable.h"

// Between values and the Dynamic forms in which a caller gives and gets them.
namespace reflexarc {

/// A value; a read of a variable; or a constant from any form of tensor, in `dtype` if one is given.
Value valueFrom(const Dynamic& operand, std::optional<Dtype> dtype = std::nullopt);
/// A nest of such operands, in which an array of numbers is one constant and null is an empty value.
Nest<Value> valuesFrom(const Dynamic& nest);
/// Like `valueFrom`, but a variable gives its `reference()`.
Value targetFrom(const Dynamic& operand);
/// A constant takes the variable's dtype, and a flat one its shape.
Value valueFor(const Variable& variable, const Dynamic& operand);
/// Sets a variable from any form of tensor.
void setFrom(Variable& variable, const Dynamic& tensor);

Dynamic toDynamic(const Value& value);
Dynamic toDynamic(const Nest<Value>& values);

}  // namespace reflexarc
