#pragma once

#include "graph/node.h"
#include "models/lowering/checked_model.h"

// What can be said of a model before its first call.
namespace reflexarc::models {

bool passesGradient(const CheckedNode& node);

/// The model as a builder, from (the inputs and then the variables that are read..., a key if it is random).
Builder builderOf(const std::shared_ptr<const CheckedModel>& model);

/// For each output, the builder's inputs that a gradient can reach.
Vector<Dims> differentiableInputs(const CheckedModel& model);

/// The output types, found by lowering: declared sizes are often wrong. `inputs` are those that are read, and
/// may have unknown sizes. `others` stand for the builder's other inputs. Throws only what every call would.
Types inferOutputs(const std::shared_ptr<const CheckedModel>& model, const Types& inputs,
                   const Values& others);

}  // namespace reflexarc::models
