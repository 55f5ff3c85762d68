#pragma once

#include <cmath>

#include "api/dynamic.h"
#include "nn/optimizer.h"

namespace reflexarc::nn {

/// `kind` is "Sgd", "Adam" or "RMSprop"; the docs list the arguments.
OptimizerOptions optimizerOptionsFrom(std::string_view kind, const Dynamic& args);

/// From `[variable, gradient]` pairs, in which a gradient may be Null.
Gradients gradientsFrom(const Dynamic& pairs);
Dynamic pairsOf(const Updates& updates);
/// A number from 0 up to `limit`, or a symbolic scalar.
Value scalarFrom(const Dynamic& given, const char* name, double limit = INFINITY);
/// `target` and `source` are walks of object graphs. Without `tau` the variables are copied.
Dynamic softUpdateFrom(const Dynamic& target, const Dynamic& source, const Dynamic& tau);

}  // namespace reflexarc::nn
