#pragma once

#include "graph/node.h"

// Walks do not recurse along a chain: only into the bodies of `cond` and `loop`, and only where they say so.
namespace reflexarc {

using Nodes = Vector<const Node*>;

/// What `roots` depend on through inputs and control, each node after all that it needs, earlier roots
/// first. Leaves out `boundary` and what only it needs, and nodes with an id below `minimumId`.
Nodes sortedNodes(const Values& roots, const Values& boundary = {}, uint64_t minimumId = 0);

/// The same, leaving out the values that `isBoundary` picks.
Nodes sortedNodesUntil(const Values& roots, const std::function<bool(const Value&)>& isBoundary);

/// Like `sortedNodes`, with the nodes inside bodies too, each before its `cond` or `loop`.
Nodes sortedNodesDeep(const Values& roots);

/// Gives what stands for a node's outputs, from what already stands for its inputs.
using RewriteRule = std::function<Values(const Node& node, const Values& inputs)>;

/// Builds `roots` again with `to` in place of `from`, passing every other node through `rule`.
Values rewrite(const Values& roots, const RewriteRule& rule, const Values& from = {}, const Values& to = {});

/// The outputs of a body, built again on `arguments`.
Values inlineBody(const Body& body, const Values& arguments);

/// How often each value is an input or a root.
class UseCounts {
 public:
  explicit UseCounts(const Values& roots);
  size_t of(const Value& value) const;

 private:
  KeyTable counts_;
};

}  // namespace reflexarc
