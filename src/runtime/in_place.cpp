#include "runtime/in_place.h"

#include "graph/primitives.h"
#include "graph/row_writes.h"
#include "graph/walk.h"

namespace reflexarc {
namespace {

/// The key of the value whose bytes this one shows.
uint64_t storageOf(const Value& value) {
  const Value* shown = &value;
  while (viewOffset(shown->node())) shown = (*shown)->inputs.data();
  return shown->key();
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

InPlaceWrites::InPlaceWrites(const Values& roots, const Values& newValues) {
  // Places in `writes_`, counted from 1, by the storage that each would overwrite.
  KeyTable overwriter;
  for (Value value : newValues) {
    while (const std::optional<size_t> basis = basisOf(value)) {
      const Value& before = value->inputs[*basis];
      if (!value->is(prim::kReshape)) {
        writes_.push_back({value, *basis, {}, {}});
        overwriter[storageOf(before)] = places_[value.key()] = writes_.size();
      }
      value = Value(before);
    }
  }
  if (writes_.empty()) return;
  const auto noteUse = [&](const Value& value, const Node* user) {
    const uint32_t* place = overwriter.find(storageOf(value));
    if (place == nullptr) return;
    Write& write = writes_[*place - 1];
    if (&value == &write.written->inputs[write.basis]) return;
    write.otherUses.push_back(value);
    write.users.push_back(user != nullptr ? Value(*user, 0) : write.written);
  };
  for (const Node* node : sortedNodes(roots)) {
    if (viewOffset(*node)) continue;
    for (const Value& input : node->inputs) noteUse(input, node);
  }
  for (const Value& root : roots) noteUse(root, nullptr);
}

const InPlaceWrites::Write* InPlaceWrites::find(const Value& written) const {
  const uint32_t* place = places_.find(written.key());
  return place != nullptr ? &writes_[*place - 1] : nullptr;
}

int64_t mostWritesBefore(const Value& newValue) {
  int64_t count = 0;
  const Value* value = &newValue;
  while (const std::optional<size_t> basis = basisOf(*value)) {
    ++count;
    for (const Body& body : (*value)->attributes.bodies)
      count += 1 + mostWritesBefore(body.outputs[value->index()]);
    value = &(*value)->inputs[*basis];
  }
  return count;
}

}  // namespace reflexarc
