#pragma once

#include <set>

#include "models/tensorflow/wiring.h"

namespace reflexarc::tensorflow {

/// Finds the loops and branches that TensorFlow 1 spells with Enter, Merge, Switch and Exit.
class Frames {
 public:
  struct Loop {
    NodeNumbers enters;
    /// One for each value that the loop carries.
    NodeNumbers merges;
    std::optional<Edge> condition;
  };

  struct Choice {
    Edge predicate;
    Edge whenTrue;
    Edge whenFalse;
  };

  /// Looks at what `roots` depend on, short of the values that are `fed`.
  Frames(const Wiring& wiring, NodeNumbers roots, const std::set<Edge>& fed);

  /// The Merge whose last value an Exit gives.
  size_t mergeOf(size_t exit) const;
  const Loop& loopOf(size_t merge) const;
  bool isLoopMerge(size_t node) const { return wiring_[node].op == "Merge" && enterOf(node); }
  /// The input of a loop's Merge that comes from before the loop, and the one from the trip before.
  std::optional<Edge> enterOf(size_t merge) const { return inputFrom(merge, "Enter"); }
  std::optional<Edge> nextOf(size_t merge) const { return inputFrom(merge, "NextIteration"); }

  /// For any other Merge; none unless its inputs are the two sides of one predicate.
  std::optional<Choice> choiceOf(size_t merge) const;
  /// What the branches that end in `merge` read from outside.
  Edges readsOf(size_t merge) const;
  bool isInBranch(size_t node) const { return guardOf_[node] != 0; }

 private:
  /// A node runs only if its guard's predicate has that value, and the outer guards hold.
  struct Guard {
    Edge predicate;
    bool value = false;
    size_t outer = 0;
    size_t depth = 0;
  };

  std::optional<Edge> inputFrom(size_t node, std::string_view op) const;
  void visit(size_t node);
  size_t guardOf(Edge edge) const;
  Edge withoutIdentities(Edge edge) const;

  const Wiring& wiring_;
  std::set<Edge> fed_;
  std::map<std::string_view, Loop> loops_;
  /// The first stands for none.
  Vector<Guard> guards_{1};
  NodeNumbers guardOf_;
  /// For a branch's Switch, the guard of its first output. That of the second follows it.
  std::map<size_t, size_t> switchGuards_;
};

}  // namespace reflexarc::tensorflow
