#pragma once

#include "models/torch/aten/call.h"

// The parts that larger layers are made of. A weight or a bias may be left out.
namespace reflexarc::torch {

Term linear(Term x, Term weight, Term bias);
/// Over the axes from `axis` on.
Term layerNorm(Term x, Term axis, Term weight, Term bias, double epsilon);

}  // namespace reflexarc::torch
