#pragma once

#include "graph/row_scan.h"
#include "models/lowering/lowering.h"

namespace reflexarc::models {

/// As row_scan.h's walks, for a step that may not fit in a loop, and within the model's budget of nodes.
Values scan(ModelLowering& lowering, const Values& initial, const Values& sequences, bool backward,
            const RowStep& step);

}  // namespace reflexarc::models
