#pragma once

#include "api/dynamic.h"

// `ops.scan`, `ops.whileLoop` and `ops.vmap`, from the nests and functions that a caller gave.
namespace reflexarc {

Dynamic recordScan(const Dynamic& step, const Dynamic& initial, const Dynamic& sequences);
Dynamic recordWhileLoop(const Dynamic& test, const Dynamic& step, const Dynamic& initial);
Dynamic recordMapped(const Dynamic& function, const Dynamic::List& arguments);

}  // namespace reflexarc
