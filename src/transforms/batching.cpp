#include "transforms/batching.h"

#include <algorithm>
#include <cstring>

#include "graph/ops.h"
#include "graph/primitives.h"
#include "graph/scope.h"
#include "graph/stages.h"
#include "graph/walk.h"
#include "transforms/substitute.h"

namespace reflexarc {
namespace {

Values throughDecomposition(const Batched& b) {
  return b.mapRows(b.inputs, b.isBatched, [&](const Values& row) {
    const Value copy = rebuild(b.node, row)[0];
    return b.node.primitive->decompose(copy.node());
  });
}

class Batcher {
 public:
  Batcher(const Values& examples, const Values& batches, int64_t size)
      : batched_(examples, batches), size_(size) {
    for (const Value& example : examples) firstId_ = std::min(firstId_, example->id);
  }

  /// The value for every row; empty if the rows share it.
  Value batchedOf(const Value& root) {
    const auto isDone = [&](const Value& value) {
      return value->id < firstId_ || batched_.has(value) || shared_.has(value);
    };
    for (const Node* node : sortedNodesUntil({root}, isDone)) visit(*node);
    return batched_.find(root);
  }

  /// A demand saw the first row alone. The plan must hold for all of them.
  void widenGuards(Vector<Guard>& guards) {
    for (size_t i = 0; i < guards.size(); ++i) {
      const Value all = batchedOf(Value(guards[i].value));
      if (!all) continue;
      const size_t count = guards.size();
      const Tensor rows = demand(all).clone();
      guards.resize(count);
      const Bytes first = guards[i].expected.bytes();
      for (size_t at = 0; at < rows.byteCount(); at += first.size()) {
        if (std::memcmp(rows.data() + at, first.data(), first.size()) != 0) {
          fail(ErrorCode::Shape, "a value that decides a shape differs between the rows of a batch");
        }
      }
      guards[i] = {all, rows};
    }
  }

 private:
  void visit(const Node& node) {
    Batched question{node, batched_.apply(node.inputs), {}, size_, batchOver};
    bool any = false;
    for (const Value& input : node.inputs) {
      question.isBatched.push_back(batched_.has(input));
      any |= question.isBatched.back();
    }
    const Values outputs = node.outputs();
    if (!any) {
      shared_.set(outputs, outputs);
      return;
    }
    const LabelScope label(node.label);
    batched_.set(outputs,
                 (node.primitive->batch != nullptr ? node.primitive->batch : throughDecomposition)(question));
  }

  ValueMap batched_;
  ValueMap shared_;
  int64_t size_;
  uint64_t firstId_ = UINT64_MAX;
};

int64_t commonSize(const Values& batches) {
  int64_t size = kUnknown;
  for (const Value& batch : batches) {
    if (batch.rank() == 0)
      fail(ErrorCode::Shape, "a batched input needs a leading axis, but one is a scalar");
    if (!compatible({size}, {batch.dim(0)})) {
      fail(ErrorCode::Shape, "the inputs have batches of {} and of {}", size, batch.dim(0));
    }
    size = std::max(size, batch.dim(0));
  }
  return size;
}

/// From (batches..., examples..., outputs...).
Values stackRows(const Values& in, size_t count) {
  const Values batches = subValues(in, 0, count);
  const int64_t size = commonSize(batches);
  Values outputs = subValues(in, 2 * count);
  if (isLowering()) return batchOver(outputs, subValues(in, count, 2 * count), batches, size);
  for (Value& output : outputs) output = ops::broadcastTo(output, insertDim(output.shape(), 0, size));
  return outputs;
}

}  // namespace

Values batchOver(const Values& outputs, const Values& examples, const Values& batches, int64_t size) {
  Batcher batcher(examples, batches, size);
  if (Lowering* lowering = scope().lowering) batcher.widenGuards(lowering->guards);
  Values results;
  for (const Value& output : outputs) {
    const Value batched = batcher.batchedOf(output);
    results.push_back(batched ? batched : ops::broadcastTo(output, insertDim(output.shape(), 0, size)));
  }
  return results;
}

Values vectorize(const Values& inputs, const Builder& perExample, const Vector<StackedVariable>& stacked) {
  Values batches = inputs;
  for (const StackedVariable& variable : stacked) {
    Values reads;
    for (const VariablePtr& member : variable.members) reads.push_back(member->read());
    batches.push_back(ops::stack(reads, 0));
  }
  if (batches.empty()) fail(ErrorCode::Structure, "there is nothing to batch over");
  batches.push_back(
      composite("batch", batches, [](const Values& in) { return ops::arange(commonSize(in)); }));
  Values examples;
  for (const Value& batch : batches) examples.push_back(applyOne(prim::kExample, {batch}));

  Values outputs;
  {
    const ScopeChange change;
    scope().rowNumbers.push_back(examples.back());
    outputs = perExample(subValues(examples, 0, inputs.size()));
  }
  Substitution members;
  for (const Value& example : examples) {
    if (!stacked.empty()) members.add(example, example);
  }
  for (size_t i = 0; i < stacked.size(); ++i)
    members.add(stacked[i].original->reference(), examples[inputs.size() + i]);
  return compositeAll("batch", joinValues(joinValues(batches, examples), members.apply(outputs)),
                      [count = batches.size()](const Values& in) { return stackRows(in, count); });
}

}  // namespace reflexarc
