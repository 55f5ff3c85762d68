#pragma once

#include "graph/node.h"

// Lowering only. Both walk the first axis of `sequences`, which have one length, and give
// (last state..., results stacked in the order of the rows...).
namespace reflexarc {

/// From the state and one row of each sequence to (next state..., results...).
using RowStep = std::function<Values(const Values& state, const Values& rows)>;

/// A longer walk is better as a loop in the plan, which costs no more to build than one step does.
inline constexpr int64_t kMaxUnrolledRows = 256;

Values scanRowsUnrolled(const Values& initial, const Values& sequences, bool backward, const RowStep& step);
Values scanRowsInLoop(const Values& initial, const Values& sequences, bool backward, const RowStep& step);

/// Stacks the `count` values that each trip gave, which stand in `trips` one trip after the other.
Values stackTrips(const Values& trips, size_t count);

/// What stacking no trips gives, where one trip would have given `examples`.
Values stackNoTrips(const Values& examples);

}  // namespace reflexarc
