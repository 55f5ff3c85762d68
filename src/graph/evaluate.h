#pragma once

#include "graph/primitive.h"

// Runs lowered graphs on the reference kernels alone: for folding, for demanded values and for checks.
namespace reflexarc {

/// By the key of their value.
using KnownTensors = std::map<uint64_t, Tensor>;
using Tensors = Vector<Tensor>;

/// It reads variables as they are now. Throws `unsupported` if it needs a placeholder that is not known.
Tensor evaluate(const Value& value, const KnownTensors& known);

/// The same, adding all that it computes on the way to `known`.
Tensor evaluateAndKeep(const Value& value, KnownTensors& known);

/// One node, on its reference kernel or else its decomposition.
Tensors evaluate(const Node& node, const Tensors& inputs);

/// Runs a node's kernel at once. The tensors are its inputs and then its outputs.
void runKernel(const Node& node, const Kernel& kernel, const Tensors& operands);

/// Whether a kernel would have nothing to write.
bool allOutputsEmpty(const Node& node);

[[noreturn]] void failBadIndex(const std::string& step, kernels::BadIndex bad);
[[noreturn]] void failTooManyTrips(const std::string& step);

}  // namespace reflexarc
