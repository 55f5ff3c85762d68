#include "transforms/fingerprint.h"

#include <algorithm>
#include <cstring>

#include "graph/variable.h"
#include "graph/walk.h"

namespace reflexarc {
namespace {

/// Quicker than `mixInto`, and as good where equal hashes are then compared.
uint64_t stirred(uint64_t hash, uint64_t number) {
  return (hash ^ number ^ hash >> 29) * 0x9e3779b97f4a7c15ULL;
}

/// All that a node does, but for its inputs, tensor and bodies. It lasts until the next call with that
/// `slot`.
const Dims& spelled(const Node& node, size_t slot) {
  static thread_local Spelling spellings[2];
  Spelling& spelling = spellings[slot];
  spelling.numbers.clear();
  spelling.add(reinterpret_cast<uintptr_t>(node.primitive),
               node.attributes.variable ? node.attributes.variable->id() : 0);
  for (const TensorType& type : node.types) spelling.add(type.dtype, type.shape);
  node.attributes.settings.spellInto(spelling);
  return spelling.numbers;
}

}  // namespace

uint64_t operationHash(const Node& node) {
  uint64_t hash = 0;
  for (const int64_t number : spelled(node, 0)) hash = stirred(hash, number);
  const Bytes bytes = node.attributes.tensor.bytes();
  // Storage is padded, so the last word may reach past the end.
  for (size_t at = 0; at < bytes.size(); at += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, bytes.data() + at, sizeof word);
    hash = stirred(hash, word << 8 * (sizeof word - std::min(sizeof word, bytes.size() - at)));
  }
  return hash;
}

bool sameOperation(const Node& a, const Node& b) {
  const Bytes bytes = a.attributes.tensor.bytes();
  const uint8_t* others = b.attributes.tensor.data();
  return spelled(a, 0) == spelled(b, 1) &&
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
