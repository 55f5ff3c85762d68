#pragma once

#include "api/dynamic.h"
#include "graph/context.h"

namespace reflexarc {

/// The core's part of `session.compile`. `callables` is one callable, or for a trace without specs a list
/// with that of each example. `calls`, unless Null, has the examples as lists of arguments.
/// Gives the description that docs/compiled-interface.md lists, and the exported
/// plans.
Dynamic exportCallable(const Context& context, const Dynamic& callables, const Dynamic& options,
                       const Dynamic& calls);

}  // namespace reflexarc
