#pragma once

#include <map>

#include "checkpoint/object_graph.h"
#include "checkpoint/stored.h"

namespace reflexarc {

/// `path` without the `module.` and `_orig_mod.` that PyTorch's wrappers add, at any depth.
std::string withoutWrappers(std::string_view path);

/// Finds live variables by dotted path. A shared variable answers to every way that leads to it.
class PathIndex {
 public:
  explicit PathIndex(const ObjectGraph& graph);

  /// The nodes of the variables at `path`. A loose search also follows aliases and sees through wrappers.
  Vector<size_t> find(const std::string& path, bool loose) const;

 private:
  const ObjectGraph& graph_;
  /// By `<parent>:<name>`, or `<parent>~<alias>`.
  std::map<std::string, size_t> steps_;
};

/// The stored node at a dotted path under `from`.
std::optional<size_t> storedNodeAt(const Vector<StoredNode>& nodes, size_t from, std::string_view path);

/// A live node and a stored one that the same names lead to.
struct NodePair {
  size_t live = 0;
  size_t stored = 0;
};

/// Walks both graphs together, nearest pairs first, then pairs the slots.
Vector<NodePair> pairNodes(const ObjectGraph& live, const Vector<StoredNode>& stored, size_t storedRoot);

}  // namespace reflexarc
