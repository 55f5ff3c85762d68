#include "checkpoint/matching.h"

namespace reflexarc {
namespace {

/// Those of DataParallel, of torch.compile, and of a whole Keras model in HDF5.
bool isWrapper(std::string_view name) {
  return name == "module" || name == "_orig_mod" || name == "model_weights";
}

/// A queue that takes each pair once, which ends a walk around a cycle.
class PairQueue {
 public:
  void add(size_t live, size_t stored) {
    if (seen_.emplace(keyOf(live, stored), 0).second) pairs.push_back({live, stored});
  }
  bool has(size_t live, size_t stored) const { return seen_.contains(keyOf(live, stored)); }

  Vector<NodePair> pairs;

 private:
  static uint64_t keyOf(size_t live, size_t stored) { return static_cast<uint64_t>(live) << 32 | stored; }
  std::map<uint64_t, size_t> seen_;
};

}  // namespace

std::string withoutWrappers(std::string_view path) {
  std::string plain;
  for (size_t dot = path.find('.'); dot != std::string_view::npos; dot = path.find('.')) {
    if (!isWrapper(path.substr(0, dot))) plain += path.substr(0, dot + 1);
    path.remove_prefix(dot + 1);
  }
  return plain += path;
}

PathIndex::PathIndex(const ObjectGraph& graph) : graph_(graph) {
  for (size_t parent = 0; parent < graph.nodes().size(); ++parent) {
    for (const ObjectGraph::Edge& edge : graph[parent].children) {
      steps_.emplace(format("{}:{}", parent, edge.name), edge.node);
      if (isWrapper(edge.name)) steps_.emplace(format("{}~", parent), edge.node);
      steps_.emplace(format("{}~{}", parent, withoutWrappers(edge.name)), edge.node);
      for (const std::string& alias : edge.aliases) steps_.emplace(format("{}~{}", parent, alias), edge.node);
    }
    for (const ObjectGraph::SlotEdge& slot : graph[parent].slotEdges) {
      steps_.emplace(format("{}:OPTIMIZER_SLOT.{}", slot.original, joinPath(graph[parent].path, slot.name)),
                     slot.node);
    }
  }
}

Vector<size_t> PathIndex::find(const std::string& path, bool loose) const {
  if (path.empty() && graph_[0].variable) return {0};
  const std::string text = loose ? withoutWrappers(path) : path;
  Vector<size_t> found;
  // A name may hold dots, so every split is tried. Each pair is a node and where the rest of the path starts.
  PairQueue queue;
  queue.add(0, 0);
  const auto follow = [&](size_t node, std::string_view name, size_t rest) {
    const auto step = steps_.find(format(loose ? "{}~{}" : "{}:{}", node, name));
    if (step != steps_.end()) queue.add(step->second, rest);
  };
  for (size_t next = 0; next < queue.pairs.size(); ++next) {
    const auto [node, start] = queue.pairs[next];
    if (start > text.size()) {
      if (graph_[node].variable) found.push_back(node);
      continue;
    }
    if (loose) follow(node, "", start);
    for (size_t end = start; end <= text.size(); ++end) {
      if (end == text.size() || text[end] == '.') {
        follow(node, std::string_view(text).substr(start, end - start), end + 1);
      }
    }
  }
  return found;
}

std::optional<size_t> storedNodeAt(const Vector<StoredNode>& nodes, size_t from, std::string_view path) {
  PairQueue queue;
  queue.add(0, from);
  for (size_t next = 0; next < queue.pairs.size(); ++next) {
    const auto [start, node] = queue.pairs[next];
    if (start >= path.size()) return node;
    const std::string_view rest = path.substr(start);
    for (const StoredNode::Child& child : nodes[node].children) {
      const size_t length = child.name.size();
      if (rest.starts_with(child.name) && (rest.size() == length || rest[length] == '.')) {
        queue.add(start + length + 1, child.node);
      }
    }
  }
  return std::nullopt;
}

Vector<NodePair> pairNodes(const ObjectGraph& live, const Vector<StoredNode>& stored, size_t storedRoot) {
  PairQueue queue;
  queue.add(0, storedRoot);
  for (size_t next = 0; next < queue.pairs.size(); ++next) {
    const NodePair pair = queue.pairs[next];
    if (live[pair.live].children.empty()) continue;
    // From the live side, which may be one path through a large stored graph.
    std::map<std::string, size_t> storedChildren;
    for (const ObjectGraph::Edge& edge : live[pair.live].children)
      storedChildren.emplace(edge.name, SIZE_MAX);
    for (const StoredNode::Child& child : stored[pair.stored].children) {
      const auto wanted = storedChildren.find(child.name);
      if (wanted != storedChildren.end() && wanted->second == SIZE_MAX) wanted->second = child.node;
    }
    for (const ObjectGraph::Edge& edge : live[pair.live].children) {
      if (const size_t child = storedChildren[edge.name]; child != SIZE_MAX) {
        queue.add(edge.node, child);
        continue;
      }
      // A loaded model holds each variable under its whole path.
      const bool isPath = edge.name.find('.') != std::string::npos;
      if (const auto node = isPath ? storedNodeAt(stored, pair.stored, edge.name) : std::nullopt)
        queue.add(edge.node, *node);
      for (const std::string& alias : edge.aliases) {
        if (const auto node = storedNodeAt(stored, pair.stored, alias)) queue.add(edge.node, *node);
      }
    }
  }
  for (size_t next = 0, count = queue.pairs.size(); next < count; ++next) {
    const NodePair owners = queue.pairs[next];
    for (const ObjectGraph::SlotEdge& slot : live[owners.live].slotEdges) {
      for (const StoredNode::Slot& storedSlot : stored[owners.stored].slots) {
        if (storedSlot.name == slot.name && queue.has(slot.original, storedSlot.variable)) {
          queue.add(slot.node, storedSlot.node);
        }
      }
    }
  }
  return std::move(queue.pairs);
}

}  // namespace reflexarc
