#pragma once

#include "graph/ops.h"
#include "graph/primitives.h"
#include "graph/scope.h"
#include "graph/stages.h"

// What the operator families share.
namespace reflexarc::ops {

Types sameAsInput(const Node& node);
Types broadcastInputs(const Node& node);

/// The batching rule of every operation that treats leading axes alike and broadcasts its inputs.
Values batchElementwise(const Batched& batched);

/// The dtype that `numbers`, written without one, take beside a tensor of dtype `other`.
Dtype dtypeBeside(Dtype other, const Tensor& numbers);
/// Both operands in one dtype.
Values promoted(const Operand& a, const Operand& b);
Values promoted(Values values);
/// Integers and bools as float32.
Value asFloat(const Value& x);

Value zerosLike(const Value& x);
/// A composite of one value.
Value composite1(const char* name, const Value& x, std::function<Value(const Value&)> build);

/// Ascending, without repeats.
Dims normalizeAxes(const Dims& axes, size_t rank);

/// The operation with which an update joins what is there; Copy for one that replaces it.
kernels::Operation combiningOperation(Combine combine);

/// Combines each element of the node's input, read as `source`, into the one of its output that `target`
/// names.
Kernel accumulateKernel(const Node& node, Combine combine, const Layout& source, const Layout& target);
/// Fills the node's output from its first input.
Kernel readStrided(const Node& node, const Layout& source);

}  // namespace reflexarc::ops
