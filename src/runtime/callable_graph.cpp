#include "runtime/callable_graph.h"

#include <set>

#include "graph/ops.h"
#include "graph/primitives.h"
#include "graph/scope.h"
#include "graph/walk.h"
#include "transforms/substitute.h"

namespace reflexarc {
namespace {

using Ids = std::set<uint64_t>;

void checkSession(const Context& context, const Value& value) {
  if (value->context != nullptr && value->context != &context) {
    fail(ErrorCode::Session, "a value or variable belongs to another session");
  }
}

/// Applies the givens, then cuts the graph at its inputs.
class Rewiring {
 public:
  Rewiring(const Context& context, const Values& inputs, const Vector<std::string>& names,
           const CallableOptions& options)
      : context_(context) {
    ValueMap declared;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Value& input = inputs[i];
      if (!input || input->is(prim::kConstant) || input->is(prim::kVariable)) {
        fail(ErrorCode::Structure, "{} must be a placeholder or a value computed from one", names[i]);
      }
      if (declared.has(input)) fail(ErrorCode::Structure, "{} is already an input", names[i]);
      checkSession(context, input);
      declared.set(input, input);
      parameters.push_back(input->is(prim::kPlaceholder) ? input : placeholder(input.type(), &context));
      if (parameters.back() == input) continue;
      givens_.add(input, input);
      cuts_.add(input, parameters.back());
    }
    Ids given;
    for (const auto& [target, replacement] : options.givens) {
      checkSession(context, target);
      if (declared.has(target)) fail(ErrorCode::Structure, "givens: an input cannot be replaced");
      const bool isVariable = target->is(prim::kVariable);
      if (!given.insert(isVariable ? ~target->attributes.variable->id() : target.key()).second) {
        fail(ErrorCode::Structure, "givens: a value is replaced twice");
      }
      if (options.rebuildStrict &&
          (target.dtype() != replacement.dtype() || !compatible(target.shape(), replacement.shape()))) {
        fail(target.dtype() != replacement.dtype() ? ErrorCode::Dtype : ErrorCode::Shape,
             "givens: {} cannot replace {} unless rebuildStrict is false", replacement.type().text(),
             target.type().text());
      }
      // A node of its own, so that a gradient for the target leaves out other uses of the replacement.
      givens_.add(target, ops::identity(replacement));
    }
  }

  Values apply(const Values& roots) {
    checkVisible(roots);
    Values rewired = cuts_.apply(givens_.apply(roots));
    for (const Value& value : rewired) checkSession(context_, value);
    return rewired;
  }

  Values parameters;

 private:
  const Context& context_;
  Substitution givens_;
  Substitution cuts_;
};

void addUpdate(CallableGraph& graph, const VariablePtr& variable, const Value& value) {
  variable->checkAssignable(value.type());
  graph.updated.push_back(variable);
  graph.body.outputs.push_back(value);
}

Nodes nodesOf(const Body& body) { return sortedNodesDeep(joinValues(body.effects, body.outputs)); }

/// A default update may read variables that have their own.
void addDefaultUpdates(CallableGraph& graph, Rewiring& rewiring, Ids settled) {
  for (bool grew = true; grew;) {
    grew = false;
    const Nodes nodes = nodesOf(graph.body);
    for (const Node* node : nodes) {
      if (node->is(prim::kWrite)) settled.insert(node->attributes.variable->id());
    }
    for (const Node* node : nodes) {
      const VariablePtr& variable = node->attributes.variable;
      if (!node->is(prim::kRead) || !variable->defaultUpdate() || !settled.insert(variable->id()).second)
        continue;
      addUpdate(graph, variable, rewiring.apply({variable->defaultUpdate()})[0]);
      grew = true;
    }
  }
}

/// Gives the keys of the parameters that are used.
Ids checkNodes(const CallableGraph& graph, const CallableOptions& options) {
  const ValueMap parameters(graph.body.parameters, graph.body.parameters);
  Ids updated;
  for (const VariablePtr& variable : graph.updated) updated.insert(variable->id());
  Ids used;
  for (const Node* node : nodesOf(graph.body)) {
    if (node->is(prim::kPlaceholder)) {
      const Value input(*node, 0);
      if (!parameters.has(input)) {
        fail(ErrorCode::Structure, "the placeholder {} is needed but is not among the inputs",
             node->label ? *node->label : input.type().text());
      }
      used.insert(input.key());
    }
    if (!node->is(prim::kWrite)) continue;
    const Variable& variable = *node->attributes.variable;
    if (updated.contains(variable.id()))
      fail(ErrorCode::Structure, "{} is both assigned and in updates", variable.description());
    if (!options.acceptInplace)
      fail(ErrorCode::Structure, "{} is assigned, but acceptInplace is false", variable.description());
  }
  return used;
}

}  // namespace

void CallableGraph::checkNextState(size_t index, const TensorType& present, const TensorType& next) const {
  if (next == present) return;
  fail(next.dtype != present.dtype ? ErrorCode::Dtype : ErrorCode::Shape,
       "{} is {}, but its next value is {}", stateNames[index], present.text(), next.text());
}

CallableGraph resolveGraph(const Context& context, const CallableDefinition& definition,
                           const Vector<std::string>& inputNames) {
  const ScopeChange change(Stage::Recording);
  const CallableOptions& options = definition.options;
  Rewiring rewiring(context, definition.inputs.leaves, inputNames, options);
  CallableGraph graph;
  graph.body.parameters = rewiring.parameters;
  Values outputs;
  for (const Value& output : definition.outputs.leaves) {
    if (output) outputs.push_back(output);
  }
  graph.resultCount = outputs.size();
  graph.stateNames = definition.state.structure.paths("state");
  for (const CarriedState& state : definition.state.leaves) {
    graph.body.parameters.push_back(state.current);
    outputs.push_back(state.next);
  }
  graph.body.outputs = rewiring.apply(outputs);
  graph.body.effects = rewiring.apply(definition.effects);

  Ids settled;
  for (const auto& [variable, value] : options.updates) {
    checkSession(context, variable->reference());
    if (!settled.insert(variable->id()).second)
      fail(ErrorCode::Structure, "updates: {} is named twice", variable->description());
    addUpdate(graph, variable, rewiring.apply({value})[0]);
  }
  for (const VariablePtr& variable : options.withoutDefaultUpdate) settled.insert(variable->id());
  if (!options.noDefaultUpdates) addDefaultUpdates(graph, rewiring, std::move(settled));

  const Ids used = checkNodes(graph, options);
  for (size_t i = 0; i < inputNames.size() && options.onUnusedInput != OnUnusedInput::Ignore; ++i) {
    if (used.contains(graph.body.parameters[i].key()) ||
        containsDim(definition.optionalInputs, static_cast<int64_t>(i)))
      continue;
    graph.warnings.push_back(format("{} is not used; onUnusedInput: 'ignore' allows that", inputNames[i]));
    if (options.onUnusedInput == OnUnusedInput::Raise)
      fail(ErrorCode::Structure, "{}", graph.warnings.back());
  }
  return graph;
}

}  // namespace reflexarc
