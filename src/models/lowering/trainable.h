#pragma once

#include "models/lowering/checked_model.h"

namespace reflexarc::models {

/// For each of the model's variables, whether training may change it. Exporters store masks, epsilons and
/// scales as they store weights, so for an unmarked variable this is told from its use, values and name.
Vector<bool> trainableVariables(const Model& model, const CheckedModel& checked);

}  // namespace reflexarc::models
