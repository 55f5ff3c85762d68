#pragma once

#include "models/torch/script/interpreter.h"
#include "models/torch/script/script.h"

namespace reflexarc::torch {

/// Gives the pickled module as a value, and the interpreter its constants.
Value loadModule(const ScriptFile& file, Tracer& tracer, Interpreter& interpreter);

}  // namespace reflexarc::torch
