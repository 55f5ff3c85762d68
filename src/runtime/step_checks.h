#pragma once

#include "runtime/program.h"

// Kernels wrapped for the modes and the profile, so that the plain path pays nothing for them.
namespace reflexarc {

/// Also runs the reference kernel, and throws `mismatch` where the two differ by more than rounding.
Kernel checkedAgainstReference(const Node& node, const Kernel& fast);

/// Throws `nan` if an input or output holds one. Infinities pass: masks are made of them.
Kernel guardedAgainstNan(const Node& node, const Kernel& kernel);

Kernel timed(const Kernel& kernel, StepTime& time);

double nowInMilliseconds();

}  // namespace reflexarc
