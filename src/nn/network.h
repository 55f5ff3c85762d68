#pragma once

#include <optional>

#include "core/spec.h"
#include "nn/module.h"
#include "runtime/callable_definition.h"

namespace reflexarc::nn {

using NetworkPtr = std::shared_ptr<Network>;

/// What one step of a network gives. A distribution in `output` is a tagged map (see distributions.h).
struct Step {
  Nest<Value> output;
  Nest<Value> state{};
};

/// Where one leaf of the state takes its unknown sizes from. Axes count within the specs.
struct StateLayout {
  /// One for each unknown axis of the leaf's spec, in order.
  std::vector<InputAxis> sizes{};
  /// For a network with no batch axis: the axis along which `reset(rows)` counts agents, or -1.
  int64_t batchAxis = -1;
};

/// What a network takes. Specs leave out the leading `batchRank` axes.
struct Signature {
  /// Absent for one that takes whatever comes, as an activation does.
  std::optional<Nest<Spec>> input{};
  /// Whether `input` only says what a callable takes, while `forward` takes other shapes too.
  bool inputIsDefault = false;
  Nest<Spec> state{};
  /// 0 for a model whose specs are the full shapes of its file.
  size_t batchRank = 1;
  /// Leaves of `input` that nothing reads. A call may leave them out, and `compute` may get them empty.
  Dims optionalInputs{};
  /// One for each leaf of `state`; may be empty if no spec has an unknown size.
  std::vector<StateLayout> stateLayouts{};
  /// For an ensemble: the size of an axis that inputs may have between the batch axes and the spec's.
  int64_t memberCount = 0;
};

/// A module that maps (input, state) to (output, next state).
class Network : public Module {
 public:
  /// `kind` is the name of the class, and must outlive the network; `savedArgs.name` overrides it as the
  /// name.
  Network(Context& context, const char* kind, Dynamic savedArgs = {});
  ~Network() override;

  Network* asNetwork() final { return this; }
  NetworkPtr shared() { return std::static_pointer_cast<Network>(shared_from_this()); }

  const char* kind() const { return kind_; }
  const std::string& name() const { return name_; }
  const Dynamic& savedArgs() const { return savedArgs_; }
  /// A map, or Null.
  const Dynamic& metadata() const { return metadata_; }
  const Signature& signature() const { return signature_; }
  bool hasBatchAxis() const { return signature_.batchRank > 0; }
  bool isRnn() const { return !signature_.state.leaves.empty(); }
  /// Throws `structure` if it has none.
  const Nest<Spec>& inputSpec() const;
  const Nest<Spec>& stateSpec() const { return signature_.state; }
  /// Inferred by recording one step, once.
  const Nest<Spec>& outputSpec();
  /// Whether there are outputs, and all are distributions.
  bool isDistributionOutput();

  /// Records one step. Checks the input and both states against the specs.
  Step forward(const Nest<Value>& input, const Nest<Value>& state = {});

  /// A network built from `savedArgs`, with `overrides` on top and copies of the networks in them.
  /// During the outermost copy each network is built once, so one that was passed twice stays tied.
  NetworkPtr copy(const Dynamic& overrides = {});
  void setSingleton(bool singleton) { singleton_ = singleton; }

 protected:
  /// Records one step on arguments that fit the signature.
  virtual Step compute(const Nest<Value>& input, const Nest<Value>& state) = 0;
  /// What `copy` gives to `rebuild`.
  virtual Dynamic argsForCopy(const Dynamic& overrides) const;
  /// A new network with variables of its own. A loaded model gives them the values of its present ones.
  /// The default builds the built-in network named by `kind`.
  virtual NetworkPtr rebuild(const Dynamic& args);

  // Set by the constructor of a derived class.
  Signature signature_;
  std::string name_;
  Dynamic metadata_;

 private:
  void checkInput(const Nest<Value>& input) const;

  const char* kind_;
  Dynamic savedArgs_;
  std::optional<Nest<Spec>> outputSpec_;
  bool singleton_ = false;
};

/// Throws `structure` for anything but a network.
NetworkPtr networkFrom(const Dynamic& value);

/// Placeholders for `specs` behind the leading axes `batch`.
Nest<Value> placeholdersFor(const Context& context, const Nest<Spec>& specs, const Shape& batch);

/// Whether the step being recorded is for `action: 'sample'`. A network that gives actions, and not
/// distributions, asks this in `compute`; the answer reaches it through any container.
bool wantsSamples();

/// Makes `wantsSamples` give this answer during its life.
class SamplingScope {
 public:
  explicit SamplingScope(bool sampling);
  SamplingScope(const SamplingScope&) = delete;
  SamplingScope& operator=(const SamplingScope&) = delete;
  ~SamplingScope();

 private:
  bool outer_;
};

/// The callable of a network. Options: `state`, `pick`, `action`, and those of any callable.
CallableDefinition defineCallable(Network& network, const Dynamic& options = {});

}  // namespace reflexarc::nn
