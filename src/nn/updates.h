#pragma once

#include "nn/module.h"

namespace reflexarc::nn {

/// Variables, each with its next value.
using Updates = Vector<std::pair<VariablePtr, Value>>;
/// Variables, each with its gradient. That is empty for one that the loss does not reach.
using Gradients = Updates;

/// The length of all gradients as one vector, in the widest of their dtypes.
Value gradientNorm(const Gradients& gradients);
/// Scales all by one factor, so that their norm is at most `limit`.
Gradients clipGradientNorm(Gradients gradients, const Value& limit);
/// Clamps each element to [-limit, limit].
Gradients clipGradientValues(Gradients gradients, const Value& limit);

/// Moves each variable of `target` the fraction `tau` of the way to that of `source` with the same path. One
/// that is no float is copied, as all are without a `tau`. Throws `mismatch` for one that has no such twin.
Updates softUpdate(const Vector<Field>& target, const Vector<Field>& source, const Value& tau);

}  // namespace reflexarc::nn
