#include "runtime/in_place.h"

#include "graph/primitives.h"
#include "graph/walk.h"

namespace reflexarc {
namespace {

/// The value whose bytes this one shows.
const Node* storageOf(const Value& value) {
  const Node* node = &value.node();
  while (viewOffset(*node)) node = &node->inputs[0].node();
  return node;
}

/// Empty unless the new value is the variable with scatters alone applied to it.
Nodes scattersInto(const Variable& variable, const Value& value) {
  Nodes scatters;
  const Node* node = &value.node();
  for (; node->is(prim::kScatter) || node->is(prim::kReshape); node = &node->inputs[0].node()) {
    if (node->is(prim::kScatter)) scatters.push_back(node);
  }
  return node->is(prim::kPlaceholder) && node->attributes.variable.get() == &variable ? scatters : Nodes();
}

}  // namespace

std::optional<int64_t> viewOffset(const Node& node) {
  if (node.primitive->has(Primitive::kView)) return 0;
  if (!node.is(prim::kSlice)) return std::nullopt;
  const auto& [starts, shape, steps] = node.as<prim::Box>();
  if (elementCount(shape) == 0) return 0;
  int64_t offset = 0;
  int64_t source = 1;
  int64_t packed = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] > 1 && source * steps[axis] != packed) return std::nullopt;
    offset += starts[axis] * source;
    source *= node.inputs[0].shape()[axis];
    packed *= shape[axis];
  }
  return offset * static_cast<int64_t>(itemSize(node.type().dtype));
}

InPlaceWrites::InPlaceWrites(const Assignment& assignment) {
  Values roots = joinValues(assignment.results, assignment.nextState);
  std::vector<Write> candidates;
  // Places in `candidates`, counted from 1, by the id of the node that each would overwrite.
  KeyTable overwriter;
  for (const auto& [variable, value] : assignment.writes) {
    roots.push_back(value);
    for (const Node* scatter : scattersInto(*variable, value)) {
      candidates.push_back({scatter, variable.get(), {}});
      overwriter[storageOf(scatter->inputs[0])->id] = candidates.size();
    }
  }
  if (candidates.empty()) return;
  for (const Node* node : sortedNodes(roots)) {
    if (viewOffset(*node)) continue;
    for (const Value& input : node->inputs) {
      const uint32_t* place = overwriter.find(storageOf(input)->id);
      if (place != nullptr && candidates[*place - 1].scatter != node)
        candidates[*place - 1].otherReaders.emplace_back(*node, 0);
    }
  }
  // What is to be given out as it was needs a copy in any case.
  for (const Value& root : roots) {
    if (const uint32_t* place = overwriter.find(storageOf(root)->id))
      candidates[*place - 1].scatter = nullptr;
  }
  for (Write& write : candidates) {
    if (write.scatter != nullptr) writes_.push_back(std::move(write));
  }
}

const InPlaceWrites::Write* InPlaceWrites::find(const Node& scatter) const {
  for (const Write& write : writes_) {
    if (write.scatter == &scatter) return &write;
  }
  return nullptr;
}

}  // namespace reflexarc
