#pragma once

#include "graph/scope.h"
#include "runtime/callable_definition.h"
#include "runtime/executable.h"

namespace reflexarc {

/// An optimised graph, and what is to become of its values.
struct Assignment {
  /// The placeholders that stand for the arguments.
  Values parameters{};
  /// Checked first, in order.
  Vector<Guard> guards{};
  /// Left in the arena.
  Values results{};
  /// Written by the Commit list over the last parameters, which are state.
  Values nextState{};
  /// Written by the Commit list. Inside the graph, a placeholder that names the variable stands for it.
  Vector<std::pair<VariablePtr, Value>> writes{};
  /// Written by the Call list to the argument after the parameters.
  Value delivered{};

  Mode mode = Mode::FastRun;
  bool profiles = false;
  /// False makes static nodes steps like any other.
  bool cachesStatic = true;
};

/// Chooses a kernel for each node and puts them in order.
Executable planSteps(Context& context, const Assignment& assignment);

}  // namespace reflexarc
