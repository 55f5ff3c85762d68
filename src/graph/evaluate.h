#pragma once

#include "graph/primitive.h"

// Runs lowered graphs on the reference kernels alone: for folding, for demanded values and for checks.
namespace reflexarc {

/// The reference kernel of a node, or else its decomposition interpreted.
Kernel referenceKernel(const Node& node);

/// A graph as one kernel, from its parameters to its outputs. It reads variables when it runs. Throws
/// `unsupported` if it needs a placeholder that is not a parameter.
Kernel interpret(const Body& body);

/// `known` holds tensors by the key of their value.
Tensor evaluate(const Value& value, const std::unordered_map<uint64_t, Tensor>& known);

/// Whether a kernel would have nothing to write.
bool allOutputsEmpty(const Node& node);

/// Rounded up so that whatever follows is aligned for every kernel.
size_t alignedBytes(size_t bytes);
/// Adds aligned room to `total` and gives its offset. Throws `limit` past 2 GiB.
size_t reserveBytes(size_t& total, size_t bytes);

}  // namespace reflexarc
