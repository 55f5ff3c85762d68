#pragma once

#include "models/lowering/state_pairs.h"
#include "nn/network.h"

namespace reflexarc::models {

/// Takes the tensors of the model's variables. If it throws `unsupported` for an operator, an attribute or a
/// dtype, the model is as it was.
/// `origin` is a map, to which this adds what it learns.
nn::NetworkPtr makeModelNetwork(Context& context, Model& model, const StateRequest& state,
                                const Json& origin);

}  // namespace reflexarc::models
