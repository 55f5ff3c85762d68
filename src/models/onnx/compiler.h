#pragma once

#include <memory>

#include "models/onnx/program.h"

namespace reflexarc::onnx {

/// Checks all that does not depend on shapes. Throws `unsupported`, listing everything of that kind at once,
/// or `format`. The tensors that become variables must have their numbers.
std::shared_ptr<const Program> compile(const ModelProto& model);

}  // namespace reflexarc::onnx
