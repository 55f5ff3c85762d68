#pragma once

#include "models/keras/call.h"

namespace reflexarc::keras {

/// `models::recur`, for any activations: one that ONNX's recurrent operators lack has its cell spelled out.
models::RecurrentResult recurWithAnyActivation(ModelBuilder& b, const models::RecurrentSpec& spec,
                                               Ref sequence, Ref h, Ref c);

/// An LSTM's next h and c, from the sums for its gates, which lie along axis 1 in Keras's order.
Refs lstmStep(ModelBuilder& b, const models::RecurrentSpec& spec, Ref sums, Ref c);

/// Runs `step` over the steps of `sequences`. It gives (carried..., output) from (carried..., a step of
/// each), and so does this, with the outputs stacked in the order of the input.
Refs scanSteps(ModelBuilder& b, const models::RecurrentSpec& spec, Refs carried, const Refs& sequences,
               const ModelBuilder::Body& step);

}  // namespace reflexarc::keras
