#pragma once

#include "checkpoint/stored.h"
#include "models/tensorflow/frames.h"
#include "models/tensorflow/translation.h"

namespace reflexarc::tensorflow {

/// The operators that need more of the file than their own node.
inline constexpr std::string_view kControlOperators =
    "Case Const If PartitionedCall RestoreV2 StatefulPartitionedCall StatelessCase StatelessIf "
    "StatelessWhile While";
/// Where each side of these runs is for a Merge or an Exit to decide, so they only pass a value on.
inline constexpr std::string_view kRoutingOperators = "Enter LoopCond NextIteration Switch";

/// What the graph and all the functions of one file share during a translation.
struct Library {
  const GraphDef& graph;
  /// Null unless the file has one. Without, its float constants are the weights.
  const StoredCheckpoint* checkpoint = nullptr;
  /// For the constants that are still to be decoded.
  int64_t bytesLeft = 0;
  std::map<const NodeDef*, Item> constants{};
  std::map<const FunctionDef*, Wiring> wirings{};
};

/// Translates one run of the main graph or of a function: the nodes that are asked for, each after its inputs
/// and control edges.
class Interpreter {
 public:
  /// `roots` are all that will be asked for, and `given` the values that are not to be computed.
  Interpreter(Translation& translation, Library& library, const Wiring& wiring, const NodeNumbers& roots,
              std::map<Edge, Item> given);

  Item valueOf(Edge edge);
  /// All the outputs of a node; none for one that only a loop or a branch can run.
  Items resultsOf(size_t node);

 private:
  /// The results of the nodes that have run, outside any loop or branch or else inside one.
  struct Scope {
    const Scope* outer = nullptr;
    std::unordered_map<size_t, Items> results{};

    const Items* find(size_t node) const;
  };

  Item evaluate(Scope& scope, Edge edge);
  void run(Scope& scope, size_t root);
  Edges needsOf(size_t node) const;
  Item lookUp(const Scope& scope, Edge edge);
  Items translateNode(Scope& scope, size_t node);
  Items translateMerge(Scope& scope, size_t merge);
  Items translateExit(Scope& scope, size_t exit);
  Items translateControl(const NodeDef& node, const Items& inputs);
  Items chooseCase(const NodeDef& node, const Items& inputs, size_t first);
  Items call(std::string_view function, const Items& arguments);
  Item constant(const NodeDef& node);
  Items restore(const Items& inputs);

  Translation& translation_;
  Library& library_;
  const Wiring& wiring_;
  std::map<Edge, Item> given_;
  Frames frames_;
  Scope scope_;
};

/// The input that stands for a value at which the graph is cut, or for a placeholder.
Item inputAt(Translation& translation, const Wiring& wiring, Edge edge, const std::string& name);

}  // namespace reflexarc::tensorflow
