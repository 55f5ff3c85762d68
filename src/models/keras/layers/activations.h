#pragma once

#include "models/keras/call.h"

namespace reflexarc::keras {

/// The name of the function that a config's `activation` holds, or of the class of a layer that stands there.
std::string activationName(const Json& activation);

/// For those functions that other formats have too.
std::optional<models::ActivationSpec> commonActivation(std::string_view name, Dialect dialect);

/// A function with its default arguments; none for an unknown name.
std::optional<Value> applyFunction(Call& call, std::string_view name, const Value& x);

/// Applies the function or the layer that the config has under `key`.
Value applyActivation(Call& call, const Value& x, const char* key = "activation");

/// Keras's `relu` with all its arguments; a Null `most` sets no limit.
Ref generalRelu(ModelBuilder& b, Ref x, double slope, const Json& most, double threshold);

/// Over several axes as over one.
Ref softmaxOver(ModelBuilder& b, Ref x, const Dims& axes);

}  // namespace reflexarc::keras
