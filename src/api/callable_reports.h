#pragma once

#include "api/dynamic.h"
#include "runtime/callable.h"

// What a callable tells its host about itself. web/callable.ts and web/call declare the forms.
namespace reflexarc {

/// The dtypes of typed data that a host may copy into an input with its own conversion.
Dynamic acceptedDtypes(const Spec& spec, bool allowDowncast);
/// The nest whose leaves are their own numbers.
Dynamic numbered(const Structure& structure);

Dynamic describeCallable(const Callable& callable);
Dynamic describeSignature(const Callable& callable, size_t signature);
/// A nest of tensors; Null until the state is sized.
Dynamic describeState(const Callable& callable);
/// Null unless profiling.
Dynamic describeProfile(const Callable& callable);

}  // namespace reflexarc
