#include "transforms/gradients.h"

#include <set>

#include <algorithm>
#include <map>

#include "graph/connectivity.h"
#include "graph/ops.h"
#include "graph/primitives.h"
#include "graph/stages.h"
#include "graph/walk.h"

namespace reflexarc {
namespace {

/// Back through a node's decomposition, on marks that keep equal inputs apart.
Values throughDecomposition(const Backward& b) {
  Values marked = b.node.inputs;
  Values targets;
  for (size_t i = 0; i < marked.size(); ++i) {
    if (!b.wanted[i]) continue;
    marked[i] = ops::identity(marked[i]);
    targets.push_back(marked[i]);
  }
  const Value copy = rebuild(b.node, marked)[0];
  const Values found = backpropagate(b.node.primitive->decompose(copy.node()), b.gradients, targets, true);
  Values gradients(marked.size());
  for (size_t i = 0, next = 0; i < marked.size(); ++i) {
    if (b.wanted[i]) gradients[i] = found[next++];
  }
  return gradients;
}

/// The float values that depend on a target.
ValueMap activeValues(const Nodes& nodes, const Values& targets) {
  ValueMap active(targets, targets);
  for (const Node* node : nodes) {
    if (node->primitive->has(Primitive::kPiecewiseConstant)) continue;
    if (std::none_of(node->inputs.begin(), node->inputs.end(),
                     [&](const Value& input) { return active.has(input); }))
      continue;
    for (const Value& output : node->outputs()) {
      if (isFloat(output.dtype())) active.set(output, output);
    }
  }
  return active;
}

/// A loaded model is one node, and each of its outputs reads only some of its weights.
Values sourcesOf(const Value& value) {
  const Expansion* expansion = value->attributes.expansion.get();
  const bool isSelective = value->types.size() > 1 && expansion && !expansion->differentiableInputs.empty();
  Values sources = value->control;
  for (size_t i = 0; i < value->inputs.size(); ++i) {
    const bool isOthers =
        isSelective && value->inputs[i]->is(prim::kRead) &&
        !containsDim(expansion->differentiableInputs[value.index()], static_cast<int64_t>(i));
    if (!isOthers) sources.push_back(value->inputs[i]);
  }
  for (const Body& body : value->attributes.bodies) {
    sources = joinValues(joinValues(std::move(sources), body.effects), body.outputs);
  }
  return sources;
}

}  // namespace

const Primitive prim::kGradient{
    .name = "gradients",
    .infer = [](const Node& node) { return typesOf(subValues(node.inputs, 1)); },
    .flags = Primitive::kRecordedOnly,
};

Values gradients(const Value& y, const Values& targets) {
  if (!isFloat(y.dtype())) fail(ErrorCode::Dtype, "gradients: y must be a float, got {}", y.dtype());
  for (const Value& target : targets) {
    if (target->context != nullptr && y->context != nullptr && target->context != y->context) {
      fail(ErrorCode::Session, "gradients: a target belongs to another session");
    }
  }
  const Dims connected = connectedTargets(y, targets, false);
  Values results(targets.size());
  if (connected.empty()) return results;
  Values inputs{y};
  for (const int64_t index : connected) inputs.push_back(targets[index]);
  const Values found = applyAll(prim::kGradient, inputs);
  for (size_t i = 0; i < found.size(); ++i) results[connected[i]] = found[i];
  return results;
}

Vector<VariablePtr> trainableVariablesOf(const Value& y) {
  std::map<uint64_t, const VariablePtr*> byCreation;
  std::set<uint64_t> reached;
  for (Values pending{y}; !pending.empty();) {
    const Value value = std::move(pending.back());
    pending.pop_back();
    if (!reached.insert(value.key()).second) continue;
    const VariablePtr& variable = value->attributes.variable;
    if (variable && variable->trainable()) byCreation[variable->id()] = &variable;
    pending = joinValues(std::move(pending), sourcesOf(value));
  }
  Vector<VariablePtr> variables;
  for (const auto& [id, variable] : byCreation) variables.push_back(*variable);
  return variables;
}

Values backpropagate(const Values& outputs, const Values& seeds, const Values& targets, bool stopAtTargets) {
  uint64_t firstId = UINT64_MAX;
  for (const Value& target : targets) firstId = std::min(firstId, target->id);
  const Nodes nodes = sortedNodes(outputs, stopAtTargets ? targets : Values(), firstId);
  const ValueMap active = activeValues(nodes, targets);

  ValueMap totals;
  const auto accumulate = [&](const Value& value, const Value& gradient) {
    if (!gradient || !active.has(value)) return;
    const Value total = totals.find(value);
    const Value part = ops::sumTo(gradient, value.shape());
    totals.set(value, total ? total + part : part);
  };
  for (size_t i = 0; i < outputs.size(); ++i) accumulate(outputs[i], seeds[i]);

  for (size_t at = nodes.size(); at-- > 0;) {
    const Node& node = *nodes[at];
    Backward backward{node, {}, {}, backpropagate};
    bool arrives = false;
    bool leaves = false;
    for (const Value& output : node.outputs()) {
      backward.gradients.push_back(totals.find(output));
      arrives |= static_cast<bool>(backward.gradients.back());
    }
    for (const Value& input : node.inputs) {
      backward.wanted.push_back(active.has(input));
      leaves |= backward.wanted.back();
    }
    if (!arrives || !leaves) continue;
    const LabelScope label(
        format("the gradient of {}", node.label ? node.label->c_str() : node.primitive->name));
    const Values found =
        (node.primitive->gradient != nullptr ? node.primitive->gradient : throughDecomposition)(backward);
    for (size_t i = 0; i < found.size(); ++i) accumulate(node.inputs[i], found[i]);
  }

  Values results;
  for (const Value& target : targets)
    results.push_back(totals.has(target) ? totals.find(target) : ops::fullLike(target, 0));
  return results;
}

}  // namespace reflexarc
