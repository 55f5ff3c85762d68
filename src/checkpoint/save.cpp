#include "checkpoint/save.h"

namespace reflexarc {

WrittenFiles saveSafetensors(const ObjectGraph& graph) {
  graph.checkPathsDiffer();
  StoredCheckpoint checkpoint;
  for (const size_t node : graph.variables()) checkpoint.add(graph[node].path, graph[node].variable->value());
  return writeSafetensors(checkpoint);
}

WrittenFiles saveTensorFlow(const ObjectGraph& graph) {
  StoredCheckpoint checkpoint;
  for (const ObjectGraph::Node& node : graph.nodes()) {
    StoredNode& stored = checkpoint.objectGraph.emplace_back();
    for (const ObjectGraph::Edge& edge : node.children) stored.children.push_back({edge.name, edge.node});
    for (const ObjectGraph::SlotEdge& slot : node.slotEdges) {
      stored.slots.push_back({slot.original, slot.name, slot.node});
    }
  }
  for (const size_t node : graph.variables()) {
    const std::string key = graph[node].escapedPath + kVariableSuffix;
    checkpoint.objectGraph[node].variableKey = key;
    checkpoint.add(key, graph[node].variable->value());
  }
  return writeTensorFlow(checkpoint);
}

}  // namespace reflexarc
