#pragma once

#include "runner/failure.h"

namespace reflexarc::runner {

/// Computes what follows from the weights.
Outcome derive();
/// Runs the first plan on zeros and changes nothing, so that the engine has compiled its code.
void warmUp();

/// Makes room for inputs of the shapes in their records.
Outcome bind();
/// The shapes of the state are others now, or the arena was used.
void forgetPlan();

/// An Outcome, or a positive number that stays the same as long as the records of the results do.
int32_t compute();
/// Writes the variables and the state, once after a `compute` that went well.
void commit();

}  // namespace reflexarc::runner
