#include "graph/connectivity.h"

#include <set>

#include "graph/primitives.h"
#include "graph/variable.h"

namespace reflexarc {
namespace {

Values differentiableSources(const Value& value) {
  const Node& node = value.node();
  if (node.primitive->has(Primitive::kPiecewiseConstant)) return {};
  if (node.is(prim::kCond)) {
    return {node.attributes.bodies[0].outputs[value.index()],
            node.attributes.bodies[1].outputs[value.index()]};
  }
  if (!node.attributes.bodies.empty()) return joinValues(node.inputs, node.attributes.bodies[0].outputs);
  if (node.is(prim::kGradient)) return {node.inputs[0]};
  if (!node.is(prim::kExpansion) || node.attributes.expansion->differentiableInputs.empty())
    return node.inputs;
  Values sources;
  for (const int64_t input : node.attributes.expansion->differentiableInputs[value.index()]) {
    sources.push_back(node.inputs[input]);
  }
  return sources;
}

}  // namespace

Dims connectedTargets(const Value& y, const Values& targets, bool stopAtTargets) {
  const ValueMap stops = stopAtTargets ? ValueMap(targets, targets) : ValueMap();
  std::set<uint64_t> reached;
  std::set<uint64_t> variables;
  for (Values pending{y}; !pending.empty();) {
    const Value value = std::move(pending.back());
    pending.pop_back();
    if (!isFloat(value.dtype()) || !reached.insert(value.key()).second || stops.has(value)) continue;
    if (value->attributes.variable) variables.insert(value->attributes.variable->id());
    pending = joinValues(std::move(pending), differentiableSources(value));
  }
  Dims connected;
  for (size_t i = 0; i < targets.size(); ++i) {
    const Value& target = targets[i];
    if (reached.contains(target.key()) ||
        (target->is(prim::kVariable) && variables.contains(target->attributes.variable->id()))) {
      connected.push_back(static_cast<int64_t>(i));
    }
  }
  return connected;
}

}  // namespace reflexarc
