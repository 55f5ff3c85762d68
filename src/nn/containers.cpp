#include "nn/containers.h"

#include "nn/nests.h"
#include "nn/parallel.h"

namespace reflexarc::nn {
namespace {

/// Holds members in a nest, and state in the same nest unless none of them has any.
class Container : public Network {
 protected:
  Container(Context& context, const char* kind, const Nest<NetworkPtr>& members,
            const std::optional<Nest<Spec>>& input)
      : Network(context, kind), structure_(members.structure) {
    Vector<Nest<Spec>> states;
    for (const NetworkPtr& member : members.leaves) {
      members_.push_back(batched(member));
      // A loaded model's own batch axis is 1 under the container's.
      states.push_back(members_.back()->stateSpec().transform([](Spec spec) {
        for (int64_t& size : spec.shape) size = size == kUnknown ? 1 : size;
        return spec;
      }));
    }
    if (const Nest<Spec> all = graft(structure_, states); !all.leaves.empty()) signature_.state = all;
    size_t next = 0;
    addMembers(*this, structure_, next);
    declareInput(input);
  }

  void takeInputFrom(const Network& member) {
    if (signature_.input) return;
    signature_.input = member.signature().input;
    signature_.inputIsDefault = member.signature().inputIsDefault;
    signature_.bareKey = member.signature().bareKey;
  }

  /// Runs each member on the input or, if `chained`, on the output of the one before.
  Vector<Nest<Value>> run(const Nest<Value>& input, Nest<Value>& state, bool chained) const {
    Vector<Nest<Value>> outputs;
    Value* carried = state.leaves.data();
    for (const NetworkPtr& member : members_) {
      const Structure& part = member->stateSpec().structure;
      OutputAndState step = member->forward(chained && !outputs.empty() ? outputs.back() : input,
                                            {part, Values(carried, carried + part.leafCount())});
      for (const Value& leaf : step.state.leaves) *carried++ = leaf;
      outputs.push_back(std::move(step.output));
    }
    return outputs;
  }

  Structure structure_;
  Vector<NetworkPtr> members_;

 private:
  void addMembers(Module& parent, const Structure& structure, size_t& next) {
    if (structure.isLeaf()) fail(ErrorCode::Structure, "expected an array or an object of networks");
    for (size_t i = 0; i < structure.children().size(); ++i) {
      const Structure& child = structure.children()[i];
      const ModulePtr module = child.isLeaf() ? members_[next++] : ModulePtr(new Module(context()));
      if (!child.isLeaf()) addMembers(*module, child, next);
      parent.addModule(structure.keys().empty() ? format("{}", i) : structure.keys()[i], module);
    }
  }
};

class Sequential final : public Container {
 public:
  Sequential(Context& context, const Nest<NetworkPtr>& steps, const std::optional<Nest<Spec>>& input)
      : Container(context, "Sequential", steps, input) {
    if (structure_ != Structure::list(Vector<Structure>(members_.size()))) {
      fail(ErrorCode::Structure, "steps: expected a flat array, got {}", structure_.text());
    }
    if (members_.empty() || input) return;
    takeInputFrom(*members_[0]);
    signature_.optionalInputs = members_[0]->signature().optionalInputs;
  }

 private:
  OutputAndState compute(const Nest<Value>& input, const Nest<Value>& state) override {
    Nest<Value> next = state;
    const Vector<Nest<Value>> outputs = run(input, next, true);
    return {outputs.empty() ? input : outputs.back(), next};
  }
};

class Branch final : public Container {
 public:
  Branch(Context& context, const Nest<NetworkPtr>& branches, const std::optional<Nest<Spec>>& input)
      : Container(context, "Branch", branches, input) {
    for (const NetworkPtr& member : members_) takeInputFrom(*member);
  }

 private:
  OutputAndState compute(const Nest<Value>& input, const Nest<Value>& state) override {
    Nest<Value> next = state;
    const Vector<Nest<Value>> outputs = run(input, next, false);
    return {graft(structure_, outputs), next};
  }
};

class Wrapped final : public Network {
 public:
  Wrapped(const NetworkPtr& layer, const std::optional<Nest<Spec>>& input)
      : Network(layer->context(), "Wrapped"), layer_(layer) {
    name_ = layer->name();
    signature_ = layer->signature();
    declareInput(input);
  }

  ModulePtr wrapped() const override { return layer_; }

 private:
  OutputAndState compute(const Nest<Value>& input, const Nest<Value>& state) override {
    return layer_->forward(input, state);
  }

  NetworkPtr layer_;
};

}  // namespace

NetworkPtr makeSequential(Context& context, const Nest<NetworkPtr>& steps,
                          const std::optional<Nest<Spec>>& input) {
  return own(new Sequential(context, steps, input));
}

NetworkPtr makeBranch(Context& context, const Nest<NetworkPtr>& branches,
                      const std::optional<Nest<Spec>>& input) {
  return own(new Branch(context, branches, input));
}

NetworkPtr makeWrapped(const NetworkPtr& layer, const std::optional<Nest<Spec>>& input) {
  return own(new Wrapped(layer, input));
}

}  // namespace reflexarc::nn
