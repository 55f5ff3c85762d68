#include "models/tensorflow/wiring.h"

#include <algorithm>

#include "core/error.h"
#include "io/scanning.h"
#include "models/tensorflow/operators.h"

namespace reflexarc::tensorflow {
namespace {

/// Where the outputs of that name begin. Those of an operator without a translation are all alike.
int64_t firstOutputNamed(const NodeDef& node, std::string_view name) {
  const Operator* known = findOperator(node.op);
  const std::string_view names = node.op == "Switch" ? "output_false output_true"
                                 : known != nullptr  ? known->outputs
                                                     : "";
  if (names.empty()) return 0;
  const int place = indexOfWord(names, name);
  return place >= 0 ? place : INT32_MAX;
}

}  // namespace

Wiring::Wiring(const FunctionDef& function)
    : function_(function), inputs_(function.nodes.size() + function.arguments.size()) {
  for (size_t at = 0; at < size(); ++at) {
    const std::string& name =
        isArgument(at) ? function.arguments[at - function.nodes.size()] : function.nodes[at].name;
    if (!numbers_.emplace(name, at).second) fail(ErrorCode::Format, "two nodes are named \"{}\"", name);
  }
}

const NodeDef& Wiring::operator[](size_t node) const {
  static const NodeDef argument;
  return isArgument(node) ? argument : function_.nodes[node];
}

const Edges& Wiring::inputsOf(size_t node) const {
  if (inputs_[node]) return *inputs_[node];
  Edges edges;
  for (const std::string& name : (*this)[node].inputs) {
    // Pruning tools leave control edges to the nodes that they have removed.
    if (!name.starts_with('^') || find(name)) edges.push_back(expect(name));
  }
  return inputs_[node].emplace(std::move(edges));
}

Edge Wiring::inputOf(size_t node, size_t input) const {
  const Edges& edges = inputsOf(node);
  if (input < edges.size() && edges[input].output != Edge::kControl) return edges[input];
  fail(ErrorCode::Format, "{} \"{}\" lacks input {}", (*this)[node].op, (*this)[node].name, input);
}

std::optional<Edge> Wiring::find(std::string_view name) const {
  const bool isControl = takePrefix(name, "^");
  const auto found = numbers_.find(textBefore(name, ":"));
  if (found == numbers_.end()) return std::nullopt;
  if (isControl) return Edge{found->second, Edge::kControl};
  const std::string_view output = textAfter(name, ":");
  std::string_view digits = lastPart(output, ':');
  const int64_t first =
      digits == output ? 0 : firstOutputNamed((*this)[found->second], textBefore(output, ":"));
  return Edge{found->second, first + takeDigits(digits)};
}

Edge Wiring::expect(std::string_view name) const {
  const std::optional<Edge> edge = find(name);
  if (!edge) fail(ErrorCode::Format, "value \"{}\" is read, but nothing defines it", name);
  return *edge;
}

std::string Wiring::nameOf(Edge edge) const {
  const std::string& name = (*this)[edge.node].name;
  return edge.output > 0 ? format("{}:{}", name, edge.output) : name;
}

NodeNumbers Wiring::sinks() const {
  Vector<bool> isRead(size());
  for (const NodeDef& node : function_.nodes) {
    for (const std::string& name : node.inputs) {
      if (const std::optional<Edge> edge = find(name)) isRead[edge->node] = true;
    }
  }
  NodeNumbers sinks;
  for (size_t node = 0; node < function_.nodes.size(); ++node) {
    if (!isRead[node]) sinks.push_back(node);
  }
  return sinks;
}

}  // namespace reflexarc::tensorflow
