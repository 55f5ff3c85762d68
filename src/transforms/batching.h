#pragma once

#include "graph/variable.h"

namespace reflexarc {

/// A variable that `vectorize` replaces, in row i, by `members[i]`.
struct StackedVariable {
  VariablePtr original;
  Vector<VariablePtr> members;
};

/// Records `perExample`, which sees one row of each input, as one computation over all rows. Inputs and
/// results have the batch as their leading axis. `perExample` runs once, now; it may read variables and use
/// outer values, which all rows share, but assigning is `unsupported`. Rows draw their own random numbers.
Values vectorize(const Values& inputs, const Builder& perExample,
                 const Vector<StackedVariable>& stacked = {});

/// The batching transform on a lowered graph: `outputs` for every row, where `examples` stand for one row
/// of `batches`.
Values batchOver(const Values& outputs, const Values& examples, const Values& batches, int64_t size);

}  // namespace reflexarc
