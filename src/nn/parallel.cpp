#include "nn/parallel.h"

#include "graph/ops.h"
#include "graph/stages.h"
#include "transforms/batching.h"

namespace reflexarc::nn {
namespace {

/// The leaves of a nest and a state in one list, for work that treats them alike.
Values leavesOf(const Nest<Value>& nest, const Nest<Value>& state) {
  return joinValues(nest.leaves, state.leaves);
}

OutputAndState withLeaves(const Nest<Value>& nest, const Nest<Value>& state, const Values& leaves) {
  const size_t count = nest.leaves.size();
  return {{nest.structure, subValues(leaves, 0, count)}, {state.structure, subValues(leaves, count)}};
}

/// `forward` with `leaves` in the place of those of `input` and `state`.
OutputAndState forwardOn(Network& network, const Nest<Value>& input, const Nest<Value>& state,
                         const Values& leaves) {
  const OutputAndState arguments = withLeaves(input, state, leaves);
  return network.forward(arguments.output, arguments.state);
}

/// Runs `network` on each row of `rows`. Where a leaf of `rows` is empty, all rows get that of `input`.
/// The last of `rows` may be an extra one that only gives their count.
OutputAndState forwardOnRows(Network& network, const Nest<Value>& input, const Nest<Value>& state,
                             const Values& rows, const Vector<StackedVariable>& stacked) {
  Values given;
  for (const Value& leaf : rows) {
    if (leaf) given.push_back(leaf);
  }
  OutputAndState example;
  const auto perExample = [&](const Values& row) {
    Values leaves = leavesOf(input, state);
    for (size_t i = 0, next = 0; i < leaves.size(); ++i) {
      if (rows[i]) leaves[i] = row[next++];
    }
    example = forwardOn(network, input, state, leaves);
    return leavesOf(example.output, example.state);
  };
  const Values results = vectorize(given, perExample, stacked);
  return withLeaves(example.output, example.state, results);
}

/// The base of networks that change the batch axes of another and nothing else.
class Adapter : public Network {
 public:
  ModulePtr wrapped() const override { return inner_; }

 protected:
  Adapter(const char* kind, NetworkPtr inner) : Network(inner->context(), kind), inner_(std::move(inner)) {
    signature_ = inner_->signature();
    metadata_ = inner_->metadata();
    origin_ = inner_->origin();
  }

  NetworkPtr inner_;
};

class Batched final : public Adapter {
 public:
  explicit Batched(const NetworkPtr& network) : Adapter("Batched", network) {
    name_ = network->name();
    ++signature_.batchRank;
  }

 private:
  OutputAndState compute(const Nest<Value>& input, const Nest<Value>& state) override {
    return forwardOnRows(*inner_, input, state, leavesOf(input, state), {});
  }
};

class BatchSquash final : public Adapter {
 public:
  BatchSquash(const NetworkPtr& network, size_t count)
      : Adapter("BatchSquash", batched(network)), count_(count) {
    signature_.batchRank = signature_.batchRank + count - 1;
  }

 private:
  Value merged(const Value& x, const Value& first) const {
    return composite("BatchSquash", {x, first}, [count = count_](const Values& in) {
      if (std::min(in[0].rank(), in[1].rank()) < count ||
          !compatible(subDims(in[0].shape(), 0, count), subDims(in[1].shape(), 0, count))) {
        fail(ErrorCode::Shape, "expected {} equal batch axes, got {} and {}", count, in[1].shape(),
             in[0].shape());
      }
      return count == 0 ? ops::unsqueeze(in[0], 0) : ops::flatten(in[0], 0, static_cast<int64_t>(count) - 1);
    });
  }

  Value restored(const Value& x, const Value& first) const {
    if (x.rank() == 0) fail(ErrorCode::Shape, "an output has no batch axis");
    const auto shapeFor = [count = count_](const Values& in) {
      return joinDims(subDims(in[1].shape(), 0, count), subDims(in[0].shape(), 1));
    };
    const auto build = [shapeFor](const Values& in) { return Values{ops::reshape(in[0], shapeFor(in))}; };
    return deferred({"BatchSquash", build, {{0}}}, {x, first}, {{x.dtype(), shapeFor({x, first})}})[0];
  }

  OutputAndState compute(const Nest<Value>& input, const Nest<Value>& state) override {
    Values leaves = leavesOf(input, state);
    Value first;
    for (Value& leaf : leaves) {
      if (!first) first = leaf;
      if (leaf) leaf = merged(leaf, first);
    }
    if (!first) fail(ErrorCode::Structure, "there is no input to take the batch axes from");
    const OutputAndState step = forwardOn(*inner_, input, state, leaves);
    leaves = leavesOf(step.output, step.state);
    for (Value& leaf : leaves) leaf = restored(leaf, first);
    return withLeaves(step.output, step.state, leaves);
  }

  size_t count_;
};

/// `Parallel` and `NaiveParallel`, which differ only in how they run their members.
class Ensemble final : public Network {
 public:
  Ensemble(const Vector<NetworkPtr>& members, bool isNaive)
      : Network(members[0]->context(), isNaive ? "NaiveParallel" : "Parallel"),
        isNaive_(isNaive),
        count_(static_cast<int64_t>(members.size())) {
    for (const NetworkPtr& member : members) {
      members_.push_back(batched(member));
      addModule(format("{}", members_.size() - 1), members_.back());
    }
    name_ = format("{}parallel_{}", isNaive ? "naive_" : "", members[0]->name());
    metadata_ = members[0]->metadata();
    signature_ = members_[0]->signature();
    signature_.memberCount = count_;
    for (Spec& spec : signature_.state.leaves) spec.shape = insertDim(spec.shape, 0, count_);
  }

 private:
  int64_t memberAxis() const { return static_cast<int64_t>(signature_.batchRank); }

  /// An input with its members on the first axis, or nothing for one that they share.
  Value rowsOf(const Value& x, size_t leaf) const {
    const Shape& spec = inputSpec().leaves[leaf].shape;
    const size_t sharedRank = signature_.batchRank + spec.size();
    if (!x || x.rank() == sharedRank) return {};
    if (x.rank() != sharedRank + 1 || !compatible({x.dim(memberAxis())}, {count_})) {
      fail(ErrorCode::Shape, "{}: expected {} behind [batch] or [batch, {}], got {}",
           inputSpec().structure.paths("input")[leaf], spec, count_, x.shape());
    }
    Value rows = ops::moveAxis(x, memberAxis(), 0);
    if (rows.dim(0) == count_) return rows;
    // A callable gives a shared input an axis of one member.
    const auto shapeFor = [count = count_](const Value& from) {
      return joinDims({count}, subDims(from.shape(), 1));
    };
    const auto build = [shapeFor](const Values& in) {
      return Values{ops::broadcastTo(in[0], shapeFor(in[0]))};
    };
    return deferred({"members", build}, {rows}, {{x.dtype(), shapeFor(rows)}})[0];
  }

  Vector<StackedVariable> stackedVariables() const {
    // A network may make its variables when it is first recorded.
    members_[0]->outputSpec();
    const Vector<Field> first = namedVariables(*members_[0]);
    Vector<StackedVariable> all(first.size());
    for (const NetworkPtr& member : members_) {
      Vector<Field> own = namedVariables(*member);
      if (own.size() != first.size()) {
        member->outputSpec();
        own = namedVariables(*member);
      }
      for (size_t i = 0; i < std::max(own.size(), first.size()); ++i) {
        if (own.size() != first.size() || own[i].variable->type() != first[i].variable->type()) {
          fail(ErrorCode::Structure, "the members differ in their variables: use NaiveParallel");
        }
        all[i].members.push_back(own[i].variable);
      }
    }
    Vector<StackedVariable> stacked;
    for (StackedVariable& variable : all) {
      variable.original = variable.members[0];
      if (variable.members != Vector<VariablePtr>(members_.size(), variable.original))
        stacked.push_back(variable);
    }
    return stacked;
  }

  OutputAndState inTurn(const Nest<Value>& input, const Nest<Value>& state, const Values& rows) const {
    OutputAndState step;
    Vector<Values> results;
    for (int64_t member = 0; member < count_; ++member) {
      Values leaves = leavesOf(input, state);
      for (size_t i = 0; i < leaves.size(); ++i) {
        if (rows[i]) leaves[i] = ops::select(rows[i], 0, member);
      }
      const Structure before = step.output.structure;
      step = forwardOn(*members_[member], input, state, leaves);
      if (member > 0) before.expect(step.output.structure, "a member's output");
      leaves = leavesOf(step.output, step.state);
      results.resize(leaves.size());
      for (size_t i = 0; i < leaves.size(); ++i) results[i].push_back(leaves[i]);
    }
    Values stacked;
    for (const Values& parts : results) stacked.push_back(ops::stack(parts, 0));
    return withLeaves(step.output, step.state, stacked);
  }

  OutputAndState compute(const Nest<Value>& input, const Nest<Value>& state) override {
    inputSpec().structure.expect(input.structure, "input");
    Values rows;
    for (const Value& leaf : input.leaves) rows.push_back(rowsOf(leaf, rows.size()));
    for (const Value& leaf : state.leaves) rows.push_back(ops::moveAxis(leaf, memberAxis(), 0));
    rows.push_back(ops::arange(count_));
    const OutputAndState step = isNaive_
                                    ? inTurn(input, state, rows)
                                    : forwardOnRows(*members_[0], input, state, rows, stackedVariables());
    Values leaves = leavesOf(step.output, step.state);
    for (Value& leaf : leaves) {
      leaf = ops::moveAxis(leaf, 0, std::min(memberAxis(), static_cast<int64_t>(leaf.rank()) - 1));
    }
    return withLeaves(step.output, step.state, leaves);
  }

  bool isNaive_;
  int64_t count_;
  Vector<NetworkPtr> members_;
};

}  // namespace

NetworkPtr batched(const NetworkPtr& network) {
  return network->hasBatchAxis() ? network : makeBatched(network);
}

NetworkPtr makeBatched(const NetworkPtr& network) { return own(new Batched(network)); }

NetworkPtr makeBatchSquash(const NetworkPtr& network, size_t batchAxes) {
  return own(new BatchSquash(network, batchAxes));
}

NetworkPtr makeEnsemble(const Vector<NetworkPtr>& members, bool isNaive) {
  return own(new Ensemble(members, isNaive));
}

}  // namespace reflexarc::nn
