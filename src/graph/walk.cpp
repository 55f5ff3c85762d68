#include "graph/walk.h"

namespace reflexarc {
namespace {

/// Inputs, then control, then with `deep` what each body gives; null past the last.
const Value* dependency(const Node& node, size_t index, bool deep) {
  for (const Values* list : {&node.inputs, &node.control}) {
    if (index < list->size()) return &(*list)[index];
    index -= list->size();
  }
  if (!deep) return nullptr;
  for (const Body& body : node.attributes.bodies) {
    for (const Values* list : {&body.effects, &body.outputs}) {
      if (index < list->size()) return &(*list)[index];
      index -= list->size();
    }
  }
  return nullptr;
}

Nodes postOrder(const Values& roots, const std::function<bool(const Value&)>& isBoundary, bool deep) {
  Nodes order;
  KeyTable visited;
  Vector<std::pair<const Node*, size_t>> path;
  const auto enter = [&](const Value& value) {
    if (!isBoundary(value) && visited[value->id]++ == 0) path.emplace_back(&value.node(), 0);
  };
  for (const Value& root : roots) {
    enter(root);
    while (!path.empty()) {
      if (const Value* next = dependency(*path.back().first, path.back().second++, deep)) {
        enter(*next);
      } else {
        order.push_back(path.back().first);
        path.pop_back();
      }
    }
  }
  return order;
}

}  // namespace

Nodes sortedNodes(const Values& roots, const Values& boundary, uint64_t minimumId) {
  if (boundary.empty())
    return sortedNodesUntil(roots, [=](const Value& value) { return value->id < minimumId; });
  const ValueMap stops(boundary, boundary);
  return sortedNodesUntil(roots,
                          [&](const Value& value) { return value->id < minimumId || stops.has(value); });
}

Nodes sortedNodesUntil(const Values& roots, const std::function<bool(const Value&)>& isBoundary) {
  return postOrder(roots, isBoundary, false);
}

Nodes sortedNodesDeep(const Values& roots) {
  return postOrder(
      roots, [](const Value&) { return false; }, true);
}

Values rewrite(const Values& roots, const RewriteRule& rule, const Values& from, const Values& to) {
  ValueMap built(from, to);
  for (const Node* node : sortedNodes(roots, from)) {
    const Values outputs = rule(*node, built.apply(node->inputs));
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Value old(*node, i);
      if (outputs[i] != old && !built.has(old)) built.set(old, outputs[i]);
    }
  }
  return built.apply(roots);
}

Values inlineBody(const Body& body, const Values& arguments) {
  return rewrite(body.outputs, rebuild, body.parameters, arguments);
}

UseCounts::UseCounts(const Values& roots) {
  for (const Value& root : roots) ++counts_[root.key()];
  for (const Node* node : sortedNodes(roots)) {
    for (const Value& input : node->inputs) ++counts_[input.key()];
  }
}

size_t UseCounts::of(const Value& value) const {
  const uint32_t* count = counts_.find(value.key());
  return count == nullptr ? 0 : *count;
}

}  // namespace reflexarc
