#pragma once

#include "graph/variable.h"

namespace reflexarc {

/// Records the gradient of the sum of `y` for each target: a value, or a variable's `reference()`.
/// An unconnected or integer target gives an empty value.
Values gradients(const Value& y, const Values& targets);

/// The trainable variables that `y` reads, in order of creation.
Vector<VariablePtr> trainableVariablesOf(const Value& y);

/// Reverse mode on a lowered graph: what `seeds`, the gradients of `outputs`, give for `targets`. Never
/// empty: an unconnected target gets zeros. With `stopAtTargets`, nothing flows from one target to another.
Values backpropagate(const Values& outputs, const Values& seeds, const Values& targets, bool stopAtTargets);

}  // namespace reflexarc
