#pragma once

#include "checkpoint/stored.h"
#include "models/onnx/program.h"
#include "nn/network.h"

namespace reflexarc::onnx {

/// The entries of `weights` that are not bookkeeping become the program's variables, in order.
/// `state` is Null, or maps input names to output names.
nn::NetworkPtr makeModelNetwork(Context& context, std::shared_ptr<const Program> program,
                                StoredCheckpoint weights, const Dynamic& state);

}  // namespace reflexarc::onnx
