#include "transforms/fingerprint.h"

#include <bit>
#include <cstring>

#include "graph/variable.h"
#include "graph/walk.h"

namespace reflexarc {
namespace {

uint64_t mixDims(uint64_t hash, const Dims& dims) {
  for (const int64_t value : dims) hash = mixInto(hash, static_cast<uint64_t>(value));
  return mixInto(hash, dims.size());
}

}  // namespace

uint64_t operationHash(const Node& node) {
  const Attributes& attributes = node.attributes;
  uint64_t hash = reinterpret_cast<uintptr_t>(node.primitive);
  for (const TensorType& type : node.types)
    hash = mixDims(mixInto(hash, static_cast<uint64_t>(type.dtype)), type.shape);
  for (const Dims& list : attributes.lists) hash = mixDims(hash, list);
  for (const double number : attributes.numbers) hash = mixInto(hash, std::bit_cast<uint64_t>(number));
  if (attributes.variable) hash = mixInto(hash, attributes.variable->id());
  const Bytes bytes = attributes.tensor.bytes();
  for (size_t at = 0; at < bytes.size(); at += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, bytes.data() + at, std::min(sizeof word, bytes.size() - at));
    hash = mixInto(hash, word);
  }
  return hash;
}

uint64_t staticHash(const Value& value) {
  std::unordered_map<uint64_t, uint64_t> hashOfNode;
  for (const Node* node : sortedNodes({value})) {
    uint64_t hash = operationHash(*node);
    for (const Value& input : node->inputs)
      hash = mixInto(mixInto(hash, hashOfNode[input->id]), input.index());
    hashOfNode[node->id] = hash;
  }
  return mixInto(hashOfNode[value->id], value.index());
}

}  // namespace reflexarc
