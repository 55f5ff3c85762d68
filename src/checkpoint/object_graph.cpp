#include "checkpoint/object_graph.h"

#include <map>

#include "checkpoint/stored.h"

namespace reflexarc {

ObjectGraph::ObjectGraph(Vector<Node> nodes) : nodes_(std::move(nodes)) {
  unwrap();
  placeSlots();
  namePaths();
}

void ObjectGraph::checkPathsDiffer() const {
  std::map<std::string, size_t> seen;
  for (const size_t node : variables_) {
    if (!seen.emplace(nodes_[node].path, node).second) {
      fail(ErrorCode::Structure, "two variables have the dotted path \"{}\"", nodes_[node].path);
    }
  }
}

size_t ObjectGraph::addChild(size_t parent, std::string name) {
  for (const Edge& edge : nodes_[parent].children) {
    if (edge.name == name) return edge.node;
  }
  nodes_[parent].children.push_back({std::move(name), nodes_.size()});
  nodes_.emplace_back();
  return nodes_.size() - 1;
}

void ObjectGraph::unwrap() {
  for (Node& node : nodes_) {
    while (node.wrapped != 0) {
      const Node& inner = nodes_[node.wrapped];
      for (const Edge& edge : inner.children) node.children.push_back(edge);
      node.wrapped = inner.wrapped;
    }
  }
}

void ObjectGraph::placeSlots() {
  const size_t count = nodes_.size();
  std::map<uint64_t, size_t> nodeOf;
  for (size_t node = 0; node < count; ++node) {
    if (nodes_[node].variable) nodeOf[nodes_[node].variable->id()] = node;
  }
  for (size_t owner = 0; owner < count; ++owner) {
    const Vector<Slot> slots = std::move(nodes_[owner].slots);
    std::map<uint64_t, size_t> indexOf;
    for (const Slot& slot : slots) {
      const size_t index = indexOf.emplace(slot.original->id(), indexOf.size()).first->second;
      size_t node = nodes_.size();
      if (const auto original = nodeOf.find(slot.original->id()); original != nodeOf.end()) {
        nodes_[owner].slotEdges.push_back({original->second, slot.name, node});
        nodes_.emplace_back();
      } else {
        node = addChild(addChild(addChild(owner, "state"), format("{}", index)), slot.name);
      }
      nodes_[node].variable = slot.variable;
    }
  }
}

void ObjectGraph::namePaths() {
  constexpr size_t kUnreached = SIZE_MAX;
  Vector<size_t> parentOf(nodes_.size(), kUnreached);
  Vector<size_t> queue{0};
  parentOf[0] = 0;
  for (size_t next = 0; next < queue.size(); ++next) {
    const size_t parent = queue[next];
    for (const Edge& edge : nodes_[parent].children) {
      if (parentOf[edge.node] != kUnreached) continue;
      parentOf[edge.node] = parent;
      queue.push_back(edge.node);
      const std::string escaped = escapeTensorFlowName(edge.name);
      Node& child = nodes_[edge.node];
      child.path = parent == 0 ? edge.name : format("{}.{}", nodes_[parent].path, edge.name);
      child.escapedPath = parent == 0 ? escaped : format("{}/{}", nodes_[parent].escapedPath, escaped);
    }
  }

  Vector<size_t> stack{0};
  while (!stack.empty()) {
    const size_t at = stack.back();
    stack.pop_back();
    if (parentOf[at] == kUnreached) continue;
    parentOf[at] = kUnreached;
    const Node& node = nodes_[at];
    if (node.variable) variables_.push_back(at);
    for (size_t i = node.children.size(); i-- > 0;) {
      if (parentOf[node.children[i].node] == at) stack.push_back(node.children[i].node);
    }
    for (const SlotEdge& slot : node.slotEdges) {
      const Node& original = nodes_[slot.original];
      nodes_[slot.node].path = format("{}.OPTIMIZER_SLOT.{}", original.path, joinPath(node.path, slot.name));
      nodes_[slot.node].escapedPath = format("{}/.OPTIMIZER_SLOT/{}/{}", original.escapedPath,
                                             node.escapedPath, escapeTensorFlowName(slot.name));
      variables_.push_back(slot.node);
    }
  }
}

}  // namespace reflexarc
