#pragma once

#include "runner/failure.h"

// The tensors that a compiled model carries from one call to the next.
namespace reflexarc::runner::state {

/// Gives each the shape that it has in this plan. Once the state holds something, another shape is refused.
Outcome fit(const Plan& plan, int32_t rows);
/// Makes room for the shapes in the records, and for nothing that is not sized yet.
Outcome makeRoom();
/// From now on the state holds something.
void keep();

/// Negative while any size would do.
int32_t batchSize();
/// Starts everything afresh, which also frees the batch size.
void reset();
Outcome resetRows(Array<int32_t> rows);
/// Each row is the old one to keep, or -1 for a fresh one.
Outcome reindex(Array<int32_t> rows);

}  // namespace reflexarc::runner::state
