#pragma once

#include "api/dynamic.h"
#include "nn/distributions.h"
#include "nn/module.h"

// Variables, object graphs and distributions, from arguments as a caller wrote them.
namespace reflexarc::nn {

/// From the options of `addVariable`: `shape`, `dtype`, `initializer` and `trainable`.
VariablePtr variableFrom(Context& context, std::string name, const Dynamic& options);

/// From a walk in the host language: a list of `[variable, module or null, names, nodes, wrapped node?]`.
ObjectGraph objectGraphFrom(const Dynamic& walk);

/// The distribution of this name from a map of operands.
Distribution distributionFrom(const std::string& name, const Dynamic& parameters);

}  // namespace reflexarc::nn
