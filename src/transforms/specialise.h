#pragma once

#include "graph/scope.h"
#include "graph/variable.h"

namespace reflexarc {

/// A graph of primitives with concrete shapes and no effects.
struct Specialised {
  /// Placeholders, one for each argument.
  Values parameters;
  Values outputs;
  /// The value that each written variable has after the call.
  Vector<std::pair<VariablePtr, Value>> writes;
  Vector<Guard> guards;
};

/// Lowers a recorded graph for one call's arguments, which stand for the placeholders in `body.parameters`.
/// `types` are theirs, but for sizes that are to follow the batch.
Specialised specialise(Context& context, const Body& body, const Types& types,
                       const Vector<Tensor>& arguments);

}  // namespace reflexarc
