#include "api/nn/summary.h"

#include <algorithm>

#include "api/nn/modules.h"
#include "nn/cost.h"

namespace reflexarc::nn {
namespace {

/// A name, and what there is to say about it.
using Rows = Vector<std::string>;

std::string withCommas(int64_t count) {
  std::string digits = format("{}", count);
  for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

void addRow(Rows& rows, const std::string& name, const std::string& about) {
  rows.push_back(name);
  rows.push_back(about);
}

std::string section(const char* title, const Rows& rows) {
  if (rows.empty()) return {};
  size_t width = 0;
  for (size_t i = 0; i < rows.size(); i += 2) width = std::max(width, rows[i].size());
  std::string text = format("\n{}:", title);
  for (size_t i = 0; i < rows.size(); i += 2) {
    text += format("\n  {}{}{}", rows[i], std::string(width == 0 ? 0 : width + 2 - rows[i].size(), ' '),
                   rows[i + 1]);
  }
  return text;
}

std::string specSection(const char* title, const Nest<Spec>& specs, size_t batchRank) {
  const Vector<std::string> paths = specs.structure.paths();
  Rows rows;
  for (size_t i = 0; i < paths.size(); ++i) {
    const Spec& spec = specs.leaves[i];
    if (!spec.isListed) continue;
    const TensorType full{spec.dtype, joinDims(Shape(batchRank, kUnknown), spec.shape)};
    addRow(rows, paths[i], spec.hasRank ? full.text() : format("{} of any shape", spec.dtype));
  }
  return section(title, rows);
}

int64_t countOf(const Variable& variable) { return elementCount(variable.type().shape); }

/// The networks under the root that hold no other, or hold variables themselves, in the order of the fields.
void addLayers(const ObjectGraph& graph, const Dynamic& walk, size_t node, Vector<bool>& isSeen, Rows& rows) {
  isSeen[node] = true;
  int64_t weights = 0;
  bool holdsModules = false;
  for (const ObjectGraph::Edge& edge : graph[node].children) {
    if (graph[edge.node].variable) {
      weights += countOf(*graph[edge.node].variable);
    } else {
      holdsModules = true;
    }
  }
  const Dynamic object = walk.at(node).isNull() ? Dynamic() : walk.at(node).at(0);
  const Network* layer = object.holds<Module>() ? object.as<Module>()->asNetwork() : nullptr;
  if (node != 0 && layer != nullptr && (weights > 0 || !holdsModules)) {
    addRow(rows, graph[node].path,
           format(weights > 0 ? "{}, {} weights" : "{}", layer->name(), withCommas(weights)));
  }
  for (const ObjectGraph::Edge& edge : graph[node].children) {
    if (!isSeen[edge.node]) addLayers(graph, walk, edge.node, isSeen, rows);
  }
}

std::string operatorSection(const Network& network) {
  const Json counts = network.origin()["operators"];
  if (counts.isNull()) return {};
  Rows rows;
  for (const auto& [name, count] : counts.asMap()) addRow(rows, name, withCommas(count.asInteger()));
  return section("Operators", rows);
}

std::string weightLine(const ObjectGraph& graph) {
  int64_t count = 0;
  int64_t trainable = 0;
  int64_t bytes = 0;
  for (const size_t node : graph.variables()) {
    const Variable& variable = *graph[node].variable;
    count += countOf(variable);
    trainable += variable.trainable() ? countOf(variable) : 0;
    bytes += static_cast<int64_t>(variable.type().byteCount());
  }
  const size_t variables = graph.variables().size();
  return format("\nWeights: {} in {} variable{} ({} trainable, {} bytes)", withCommas(count), variables,
                variables == 1 ? "" : "s", withCommas(trainable), withCommas(bytes));
}

std::string costLine(Network& network) {
  bool hasOpenSizes = network.hasBatchAxis();
  for (const Spec& spec : network.inputSpec().leaves) hasOpenSizes = hasOpenSizes || !isKnown(spec.shape);
  const std::optional<int64_t> count = multiplyAddsOf(network);
  if (!count) return "\nMultiply-adds a call: they depend on the inputs";
  return format("\nMultiply-adds a call: {}{}", withCommas(*count),
                hasOpenSizes ? " (with 1 for each ?)" : "");
}

}  // namespace

std::string summaryOf(Network& network, const Dynamic& walk) {
  const Signature& signature = network.signature();
  const ObjectGraph graph = objectGraphFrom(walk);
  const Json source = network.origin()["format"];
  std::string text = format(source.isNull() ? "{}" : "{} ({})", network.name(), source.stringOr(""));
  if (signature.input) {
    text += specSection("Inputs", network.inputSpec(), signature.batchRank);
    text += specSection("Outputs", network.outputSpec(), signature.batchRank);
  }
  text += specSection("State", network.stateSpec(), signature.batchRank);
  Rows layers;
  Vector<bool> isSeen(graph.nodes().size());
  addLayers(graph, walk, 0, isSeen, layers);
  text += section("Layers", layers);
  text += operatorSection(network);
  text += weightLine(graph);
  if (signature.input) text += costLine(network);
  return text;
}

}  // namespace reflexarc::nn
