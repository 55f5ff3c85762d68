#pragma once

#include "models/program/model.h"

namespace reflexarc::onnx_extras {

/// Writes the operators that few models use in those of the main module. It leaves all others as they are.
models::Model expandOperators(models::Model model);

}  // namespace reflexarc::onnx_extras
