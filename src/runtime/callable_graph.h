#pragma once

#include "runtime/callable_definition.h"

namespace reflexarc {

/// A definition once it is checked and its givens and default updates are worked in.
struct CallableGraph {
  /// Parameters: the inputs, then the state, all placeholders. Outputs: the results that are not null, then
  /// the next state, then the new values of `updated`.
  Body body;
  Vector<VariablePtr> updated;
  size_t resultCount = 0;
  Vector<std::string> warnings;
  Vector<std::string> stateNames;

  /// Throws unless the next value of a state has the type of the present one.
  void checkNextState(size_t index, const TensorType& present, const TensorType& next) const;
};

CallableGraph resolveGraph(const Context& context, const CallableDefinition& definition,
                           const Vector<std::string>& inputNames);

}  // namespace reflexarc
