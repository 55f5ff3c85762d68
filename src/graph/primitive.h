#pragma once

#include <optional>

#include "graph/kernel.h"
#include "graph/node.h"

namespace reflexarc {

/// The question put to a gradient rule. It answers with one gradient for each input, or an empty value.
/// A gradient may still have the output's broadcast shape: it is summed down to the input's.
struct Backward {
  const Node& node;
  /// One for each output; empty where none arrives.
  Values gradients;
  Vector<bool> wanted;
  /// Reverse mode itself, for rules that hold graphs.
  Values (*backpropagate)(const Values& outputs, const Values& seeds, const Values& targets,
                          bool stopAtTargets);

  const Value& gradient() const { return gradients[0]; }
  const Value& input(size_t index = 0) const { return node.inputs[index]; }
  Value output() const { return {node, 0}; }
};

/// The question put to a batching rule. It answers with the outputs, each with the leading batch axis.
struct Batched {
  const Node& node;
  /// Those marked in `isBatched` have a leading axis of `size`.
  Values inputs;
  Vector<bool> isBatched;
  int64_t size;
  /// The transform itself, for rules that hold graphs.
  Values (*batchOver)(const Values& outputs, const Values& examples, const Values& batches, int64_t size);

  /// The input with the batch axis, repeated if it had none.
  Value withBatch(size_t index) const;
  /// If batched, the input with axes of 1 after the batch axis, so that one example has `rank` axes.
  Value aligned(size_t index, size_t rank) const;
  /// `build` for every row, given one row of each of `values` that `batched` marks.
  Values mapRows(const Values& values, const Vector<bool>& batched, const Builder& build) const;
};

/// Everything about one operation.
struct Primitive {
  enum Flag : uint8_t {
    /// No gradient flows through it, by definition.
    kPiecewiseConstant = 1,
    /// Neither folded nor static: it marks a place, or runs only when its turn comes.
    kPinned = 2,
    /// Exists only until the graph is specialised, so it has no rules.
    kRecordedOnly = 4,
    /// Its output is its first input's bytes.
    kView = 8,
  };

  const char* name;
  /// The shape rule. It also sees unknown sizes.
  Types (*infer)(const Node&) = nullptr;
  Values (*gradient)(const Backward&) = nullptr;
  Values (*batch)(const Batched&) = nullptr;
  Kernel (*reference)(const Node&) = nullptr;
  /// The same result from simpler primitives, built on the node's own inputs. It stands in for a missing
  /// gradient rule, batching rule or reference kernel.
  Values (*decompose)(const Node&) = nullptr;
  /// Whether the kernel could fail. Such a node is not static: its branch may never be taken.
  bool (*mayFail)(const Node&) = nullptr;
  uint8_t flags = 0;

  bool has(Flag flag) const { return (flags & flag) != 0; }
};

/// Which row of the table of elementwise operations it is, if any.
std::optional<kernels::Operation> operationOf(const Primitive& primitive);

}  // namespace reflexarc
