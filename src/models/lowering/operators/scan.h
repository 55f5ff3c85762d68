#pragma once

#include "models/lowering/lowering.h"

namespace reflexarc::models {

/// From the state and one row of each sequence to (next state..., results...).
using ScanStep = std::function<Values(const Values& state, const Values& rows)>;

/// Walks the first axis of `sequences`. Gives (last state..., results stacked in the order of the rows...).
Values scan(ModelLowering& lowering, const Values& initial, const Values& sequences, bool backward,
            const ScanStep& step);

/// Stacks the `count` values that each trip gave, which stand in `trips` one trip after the other.
Values stackTrips(const Values& trips, size_t count);

/// What stacking no trips gives, where one trip would have given `examples`.
Values stackNoTrips(const Values& examples);

}  // namespace reflexarc::models
