#pragma once

#include "models/lowering/state_pairs.h"
#include "models/program/importer.h"

namespace reflexarc::models {

/// Applies the options `inputs`, `outputs` and `inputSpec`. Outputs that are state, or are to become it,
/// stay. Throws `structure` for a name that the model does not have.
void cutModel(Model& model, const ImportRequest& request, const StateRequest& state);

}  // namespace reflexarc::models
