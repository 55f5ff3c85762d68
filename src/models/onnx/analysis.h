#pragma once

#include "graph/node.h"
#include "models/onnx/program.h"

// What can be said of a program before its first call.
namespace reflexarc::onnx {

/// The program as a builder, from (the inputs that are read..., variables..., a key if it is random).
Builder builderOf(const std::shared_ptr<const Program>& program);

/// For each output, the builder's inputs that a gradient can reach.
std::vector<Dims> differentiableInputs(const Program& program);

/// The output types, found by lowering: declared sizes are often wrong. `inputs` are those that are read, and
/// may have unknown sizes. `others` stand for the builder's other inputs. Throws only what every call would.
Types inferOutputs(const std::shared_ptr<const Program>& program, const Types& inputs, const Values& others);

}  // namespace reflexarc::onnx
