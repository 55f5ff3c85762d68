#pragma once

#include <unordered_map>

#include "models/tensorflow/graph_def.h"

namespace reflexarc::tensorflow {

/// One output of a node. A function's arguments count as nodes behind the last.
struct Edge {
  static constexpr int64_t kControl = -1;

  size_t node = 0;
  int64_t output = 0;

  auto operator<=>(const Edge&) const = default;
};

using Edges = Vector<Edge>;
using NodeNumbers = Vector<size_t>;

/// A graph or function with its names resolved.
class Wiring {
 public:
  explicit Wiring(const FunctionDef& function);

  size_t size() const { return inputs_.size(); }
  bool isArgument(size_t node) const { return node >= function_.nodes.size(); }
  /// An argument has a node with no operator.
  const NodeDef& operator[](size_t node) const;
  /// Control edges come last. Throws `format` for an input that nothing defines.
  const Edges& inputsOf(size_t node) const;
  /// Throws `format` if it has no such input.
  Edge inputOf(size_t node, size_t input) const;
  std::optional<Edge> find(std::string_view name) const;
  /// Throws `format` if there is none.
  Edge expect(std::string_view name) const;
  /// As in `node` and `node:1`.
  std::string nameOf(Edge edge) const;
  /// The nodes that no other names as an input.
  NodeNumbers sinks() const;

 private:
  const FunctionDef& function_;
  std::unordered_map<std::string_view, size_t> numbers_;
  /// Resolved when first asked for, since a graph that was cut by hand may have loose ends that nothing
  /// needs.
  mutable Vector<std::optional<Edges>> inputs_;
};

}  // namespace reflexarc::tensorflow
