#include "runtime/callable_definition.h"

#include "graph/scope.h"

namespace reflexarc {

CallableDefinition CallableDefinition::traced(const Context& context, const Nest<Spec>& arguments,
                                              const TracedFunction& function, bool mayCreateVariables) {
  const ScopeChange change(Stage::Recording);
  TraceEffects effects;
  scope().trace = &effects;
  scope().forbidsVariables = !mayCreateVariables;
  CallableDefinition result;
  result.inputs = arguments.transform([&](const Spec& spec) { return placeholder(spec, &context); });
  result.outputs = function(result.inputs);
  result.positional =
      arguments.childCount() != 1 || arguments.child(0).structure.kind() == Structure::Kind::List;
  if (!result.positional) result.inputs = result.inputs.child(0);
  result.effects = effects.writes;
  return result;
}

}  // namespace reflexarc
