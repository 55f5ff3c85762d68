#pragma once

#include <memory>

#include "models/lowering/checked_model.h"

namespace reflexarc::models {

/// Checks all that does not depend on shapes. Throws `unsupported`, listing everything of that kind at once,
/// or `format`. With `isSampling`, an output that has a sampled form gives that.
std::shared_ptr<const CheckedModel> checkModel(const Model& model, bool isSampling = false);

}  // namespace reflexarc::models
