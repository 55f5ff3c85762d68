#include "transforms/fingerprint.h"

#include <cstring>

#include "graph/variable.h"
#include "graph/walk.h"

namespace reflexarc {
namespace {

/// All that a node does, but for its inputs, tensor and bodies.
void spell(const Node& node, Spelling& spelling) {
  spelling.add(reinterpret_cast<uintptr_t>(node.primitive),
               node.attributes.variable ? node.attributes.variable->id() : 0);
  for (const TensorType& type : node.types) spelling.add(type.dtype, type.shape);
  node.attributes.settings.spellInto(spelling);
}

Dims spelled(const Node& node) {
  Dims numbers;
  Spelling spelling(&numbers);
  spell(node, spelling);
  return numbers;
}

}  // namespace

uint64_t operationHash(const Node& node) {
  Spelling spelling;
  spell(node, spelling);
  if (node.attributes.tensor) spelling.hashAlso(node.attributes.tensor.bytes());
  return spelling.hash();
}

bool sameOperation(const Node& a, const Node& b) {
  const Bytes bytes = a.attributes.tensor.bytes();
  const uint8_t* others = b.attributes.tensor.data();
  return spelled(a) == spelled(b) &&
         (bytes.empty() || bytes.data() == others || std::memcmp(bytes.data(), others, bytes.size()) == 0);
}

bool sameStaticValue(const Value& a, const Value& b) {
  ValueMap paired;
  for (Values pending{a, b}; !pending.empty();) {
    const Value right = std::move(pending.back());
    pending.pop_back();
    const Value left = std::move(pending.back());
    pending.pop_back();
    if (left == right || paired.find(left) == right) continue;
    if (left.index() != right.index() || left->inputs.size() != right->inputs.size() ||
        !sameOperation(left.node(), right.node()))
      return false;
    paired.set(left, right);
    for (size_t i = 0; i < left->inputs.size(); ++i)
      pending = joinValues(std::move(pending), {left->inputs[i], right->inputs[i]});
  }
  return true;
}

uint64_t staticHash(const Value& value) {
  std::map<uint64_t, uint64_t> hashOfNode;
  for (const Node* node : sortedNodes({value})) {
    uint64_t hash = operationHash(*node);
    for (const Value& input : node->inputs)
      hash = mixInto(mixInto(hash, hashOfNode[input->id]), input.index());
    hashOfNode[node->id] = hash;
  }
  return mixInto(hashOfNode[value->id], value.index());
}

}  // namespace reflexarc
