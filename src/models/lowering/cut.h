#pragma once

#include "models/program/importer.h"

namespace reflexarc::models {

/// Applies the options `inputs`, `outputs` and `inputSpec`. Outputs that are state, or that `kept` names, stay.
/// Throws `structure` for a name that the model does not have.
void cutModel(Model& model, const ImportRequest& request, const Names& kept);

}  // namespace reflexarc::models
