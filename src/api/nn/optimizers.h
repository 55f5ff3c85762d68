#pragma once

#include "core/dynamic.h"
#include "nn/optimizer.h"

namespace reflexarc::nn {

/// `kind` is "Sgd" or "Adam"; the docs list the arguments.
OptimizerOptions optimizerOptionsFrom(std::string_view kind, const Dynamic& args);

}  // namespace reflexarc::nn
