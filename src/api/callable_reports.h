#pragma once

#include "core/dynamic.h"
#include "runtime/callable.h"

// What a callable tells its host about itself. web/callable.ts and web/call declare the forms.
namespace reflexarc {

Dynamic describeCallable(const Callable& callable);
Dynamic describeSignature(const Callable& callable, size_t signature);
/// After a run.
/// A nest of tensors; Null until the state is sized.
Dynamic describeState(const Callable& callable);
/// Null unless profiling.
Dynamic describeProfile(const Callable& callable);

}  // namespace reflexarc
