#pragma once

#include <string>

#include "graph/variable.h"

namespace reflexarc {

/// A variable that an optimizer keeps for another.
struct Slot {
  VariablePtr original;
  std::string name;
  VariablePtr variable;
};

/// The objects under a root, as they were at one walk. Node 0 is the root; there may be cycles.
class ObjectGraph {
 public:
  struct Edge {
    std::string name;
    size_t node = 0;
    /// Other dotted paths under which files store this child.
    Vector<std::string> aliases{};
  };

  /// A slot whose original is under the root too.
  struct SlotEdge {
    size_t original = 0;
    std::string name;
    size_t node = 0;
  };

  struct Node {
    Vector<Edge> children{};
    VariablePtr variable{};
    /// A node whose children count as this one's, or 0.
    size_t wrapped = 0;
    Vector<Slot> slots{};

    // Derived by the constructor.
    Vector<SlotEdge> slotEdges{};
    /// The shortest way from the root: dotted, and as TensorFlow's keys spell it.
    std::string path{};
    std::string escapedPath{};
  };

  /// A slot is named `<original>.OPTIMIZER_SLOT.<optimizer>.<name>`, or `<optimizer>.state.<index>.<name>`
  /// if its original is not among the nodes.
  explicit ObjectGraph(Vector<Node> nodes);

  const Vector<Node>& nodes() const { return nodes_; }
  const Node& operator[](size_t node) const { return nodes_[node]; }
  /// Each variable's node once, depth first in the order of the fields.
  const Vector<size_t>& variables() const { return variables_; }
  /// Throws `structure` if two variables have one dotted path, as `a.b` and `b` under `a` do.
  void checkPathsDiffer() const;

 private:
  size_t addChild(size_t parent, std::string name);
  void unwrap();
  void placeSlots();
  void namePaths();

  Vector<Node> nodes_;
  Vector<size_t> variables_;
};

}  // namespace reflexarc
