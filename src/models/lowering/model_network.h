#pragma once

#include "models/program/model.h"
#include "nn/network.h"

namespace reflexarc::models {

/// The option `state`.
struct StateRequest {
  /// In step: inputs, and the outputs that feed them at the next call.
  Names inputs;
  Names outputs;
  bool isAutomatic = false;
};

/// Takes the tensors of the model's variables. If it throws `unsupported` for an operator, an attribute or a
/// dtype, the model is as it was.
/// `origin` is a map, to which this adds what it learns.
nn::NetworkPtr makeModelNetwork(Context& context, Model& model, const StateRequest& state, const Json& origin);

}  // namespace reflexarc::models
