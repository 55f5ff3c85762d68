#pragma once

#include "api/dynamic.h"
#include "nn/initializers.h"

namespace reflexarc::nn {

/// Whether it is the name of an initializer, or `{ type, ... }` with one.
bool isNamedInitializer(const Dynamic& initializer);
/// From such a name, a number to fill with, or a function. Null gives an empty maker.
VariableMaker variableMakerFrom(const Dynamic& initializer);

}  // namespace reflexarc::nn
