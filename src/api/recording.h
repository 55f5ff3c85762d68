#pragma once

#include "api/nests.h"
#include "runtime/callable.h"

// The graph-building calls of the API, from arguments as a caller wrote them.
namespace reflexarc {

/// From `{ shape, dtype?, name? }`.
Value placeholderFrom(Context& context, const Dynamic& options);
/// From an initial tensor and `{ name?, dtype?, shape?, trainable?, defaultUpdate? }`.
VariablePtr variableFrom(Context& context, const Dynamic& initial, const Dynamic& options);
/// Calls one of a variable's symbolic methods by its name in the API.
Value accessVariable(Variable& variable, const std::string& method, const Dynamic& first,
                     const Dynamic& second);

/// `build` and the branches give nests of operands.
Dynamic recordAfter(const Dynamic& first, const Dynamic& build);
Dynamic recordCond(const Dynamic& predicate, const Dynamic& whenTrue, const Dynamic& whenFalse);
/// Gradients in the structure of `wrt`; without it, `[variable, gradient]` pairs.
Dynamic recordGradients(const Dynamic& y, const Dynamic& wrt, const Dynamic& options);

/// The specs of arguments for which none is declared.
Nest<Spec> specsOfArguments(const Dynamic& arguments);
std::shared_ptr<Callable> traceCallable(Context& context, const Dynamic& function,
                                        const Nest<Spec>& arguments, const Dynamic& options,
                                        bool isFirstTrace);

}  // namespace reflexarc
