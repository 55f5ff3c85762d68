#include "models/tensorflow/frames.h"

#include "core/error.h"
#include "core/limits.h"

namespace reflexarc::tensorflow {

Frames::Frames(const Wiring& wiring, NodeNumbers roots, const std::set<Edge>& fed)
    : wiring_(wiring), fed_(fed), guardOf_(wiring.size()) {
  Vector<bool> isSeen(wiring.size());
  Vector<std::pair<size_t, size_t>> path;
  // Each node comes after its inputs, but for the edge that closes a loop, which waits as a further root.
  while (!roots.empty() || !path.empty()) {
    if (path.empty()) {
      if (!isSeen[roots.back()]) path.emplace_back(roots.back(), 0);
      isSeen[roots.back()] = true;
      roots.pop_back();
      continue;
    }
    auto& [node, nextInput] = path.back();
    if (nextInput == wiring.inputsOf(node).size()) {
      visit(node);
      path.pop_back();
      continue;
    }
    const Edge input = wiring.inputsOf(node)[nextInput++];
    if (isSeen[input.node] || fed.contains(input)) continue;
    if (wiring[input.node].op == "NextIteration") {
      roots.push_back(input.node);
    } else {
      isSeen[input.node] = true;
      path.emplace_back(input.node, 0);
    }
  }
}

void Frames::visit(size_t node) {
  size_t& guard = guardOf_[node];
  for (const Edge input : wiring_.inputsOf(node)) {
    if (guards_[guardOf(input)].depth > guards_[guard].depth) guard = guardOf(input);
  }
  const std::string& op = wiring_[node].op;
  if (op == "Enter") loops_[wiring_[node].text("frame_name")].enters.push_back(node);
  if (isLoopMerge(node)) {
    loops_[wiring_[enterOf(node)->node].text("frame_name")].merges.push_back(node);
  } else if (op == "Merge") {
    guard = guards_[guard].outer;
  }
  if (op != "Switch") return;

  const Edge predicate = withoutIdentities(wiring_.inputOf(node, 1));
  if (wiring_[predicate.node].op == "LoopCond") {
    const std::optional<Edge> enter = enterOf(wiring_.inputOf(node, 0).node);
    if (enter) loops_[wiring_[enter->node].text("frame_name")].condition = predicate;
    return;
  }
  switchGuards_[node] = guards_.size();
  for (const bool value : {false, true})
    guards_.push_back({predicate, value, guard, guards_[guard].depth + 1});
}

Edge Frames::withoutIdentities(Edge edge) const {
  for (size_t count = 0; count < kMaxNesting && wiring_[edge.node].op == "Identity" && !fed_.contains(edge);
       ++count) {
    edge = wiring_.inputOf(edge.node, 0);
  }
  return edge;
}

size_t Frames::guardOf(Edge edge) const {
  const auto found = switchGuards_.find(edge.node);
  if (found == switchGuards_.end() || edge.output == Edge::kControl) return guardOf_[edge.node];
  return found->second + (edge.output == 0 ? 0 : 1);
}

std::optional<Edge> Frames::inputFrom(size_t node, std::string_view op) const {
  for (const Edge input : wiring_.inputsOf(node)) {
    if (wiring_[input.node].op == op && input.output != Edge::kControl) return input;
  }
  return std::nullopt;
}

size_t Frames::mergeOf(size_t exit) const {
  const size_t merge = wiring_.inputOf(wiring_.inputOf(exit, 0).node, 0).node;
  if (!isLoopMerge(merge)) fail(ErrorCode::Format, "Exit \"{}\" ends no loop", wiring_[exit].name);
  return merge;
}

const Frames::Loop& Frames::loopOf(size_t merge) const {
  const auto found = loops_.find(wiring_[enterOf(merge)->node].text("frame_name"));
  if (found == loops_.end() || !found->second.condition) {
    fail(ErrorCode::Format, "the loop of \"{}\" has no condition", wiring_[merge].name);
  }
  return found->second;
}

std::optional<Frames::Choice> Frames::choiceOf(size_t merge) const {
  if (wiring_[merge].integer("N", 2) != 2) return std::nullopt;
  const Edge first = wiring_.inputOf(merge, 0);
  const Edge second = wiring_.inputOf(merge, 1);
  const Guard& a = guards_[guardOf(first)];
  const Guard& b = guards_[guardOf(second)];
  if (a.depth == 0 || a.depth != b.depth || a.value == b.value) return std::nullopt;
  return a.value ? Choice{a.predicate, first, second} : Choice{a.predicate, second, first};
}

Edges Frames::readsOf(size_t merge) const {
  const size_t depth = guards_[guardOf_[merge]].depth;
  Edges reads;
  std::set<size_t> seen;
  for (NodeNumbers pending = {merge}; !pending.empty();) {
    const size_t node = pending.back();
    pending.pop_back();
    for (const Edge input : wiring_.inputsOf(node)) {
      if (fed_.contains(input) || !seen.insert(input.node).second) continue;
      if (guards_[guardOf_[input.node]].depth > depth) {
        pending.push_back(input.node);
      } else {
        reads.push_back(input);
      }
    }
  }
  return reads;
}

}  // namespace reflexarc::tensorflow
