#include "transforms/substitute.h"

#include "graph/ops/bodies.h"
#include "graph/primitives.h"
#include "graph/scope.h"
#include "graph/variable.h"
#include "graph/walk.h"

namespace reflexarc {

void Substitution::add(const Value& from, const Value& to) {
  isEmpty_ = false;
  if (from->is(prim::kVariable)) {
    byVariable_[from->attributes.variable->id()] = to;
  } else {
    built_.set(from, to);
  }
}

Values Substitution::apply(const Values& roots) {
  if (isEmpty_) return roots;
  const ScopeChange change(Stage::Recording);
  for (const Node* node : sortedNodesUntil(roots, [&](const Value& value) { return built_.has(value); })) {
    visit(*node);
  }
  return built_.apply(roots);
}

void Substitution::visit(const Node& node) {
  Values inputs = built_.apply(node.inputs);
  Values control = built_.apply(node.control);
  Vector<Body> bodies = node.attributes.bodies;
  bool changed = inputs != node.inputs || control != node.control;
  for (Body& body : bodies) {
    const Values before = joinValues(body.effects, body.outputs);
    body = {node.is(prim::kCond) ? Values() : apply(body.parameters), apply(body.outputs),
            apply(body.effects), body.region};
    changed |= before != joinValues(body.effects, body.outputs);
  }
  if (changed && node.is(prim::kCond)) {
    bodies[0].parameters = bodies[1].parameters = capturesOf(bodies).values;
    inputs = joinValues({inputs[0]}, bodies[0].parameters);
  } else if (changed && !bodies.empty()) {
    inputs = joinValues(subValues(inputs, 0, bodies[0].parameters.size()), capturesOf(bodies).values);
  }

  Values outputs = node.outputs();
  const bool namesVariable = node.is(prim::kRead) || node.is(prim::kVariable);
  const auto given = namesVariable ? byVariable_.find(node.attributes.variable->id()) : byVariable_.end();
  if (given != byVariable_.end()) {
    outputs = {given->second};
  } else if (changed) {
    outputs = rebuildRecorded(node, std::move(inputs), std::move(control), std::move(bodies));
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!built_.has({node, i})) built_.set({node, i}, outputs[i]);
  }
}

}  // namespace reflexarc
