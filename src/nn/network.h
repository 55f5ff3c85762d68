#pragma once

#include <optional>

#include "core/json_value.h"
#include "core/spec.h"
#include "nn/module.h"
#include "runtime/callable_definition.h"

namespace reflexarc::nn {

using NetworkPtr = std::shared_ptr<Network>;

/// What a caller gave to build a network, kept for building its copies. src/api defines it.
struct Recipe;

/// What one step of a network gives. A distribution in `output` is a tagged map (see distributions.h).
struct OutputAndState {
  Nest<Value> output;
  Nest<Value> state{};
};

/// Where one leaf of the state takes its unknown sizes from. Axes count within the specs.
struct StateLayout {
  /// One for each unknown axis of the leaf's spec, in order.
  Vector<InputAxis> sizes{};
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
  /// Leaves of `input` that nothing reads, or that are not listed and have a `defaultInput`. A call may leave
  /// them out, and `compute` may get them empty.
  Dims optionalInputs{};
  /// For an `input` that is a map: the key whose entry may be given bare, or the empty string.
  std::string bareKey{};

  /// One for each leaf of `state`; may be empty if no spec has an unknown size.
  Vector<StateLayout> stateLayouts{};
  /// For an ensemble: the size of an axis that inputs may have between the batch axes and the spec's.
  int64_t memberCount = 0;
};

/// A module that maps (input, state) to (output, next state).
class Network : public Module {
 public:
  /// `kind` is the name of the class, and its own name at first. It must outlive the network.
  Network(Context& context, const char* kind);
  ~Network() override;

  Network* asNetwork() final { return this; }
  NetworkPtr shared() { return std::static_pointer_cast<Network>(shared_from_this()); }

  const char* kind() const { return kind_; }
  const std::string& name() const { return name_; }
  void setName(std::string name) { name_ = std::move(name); }
  /// A map, or Null.
  const Json& metadata() const { return metadata_; }
  /// Of a loaded model: a map of its `format`, `file`, `likelyState` and `operators`. Else Null.
  const Json& origin() const { return origin_; }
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
  OutputAndState forward(const Nest<Value>& input, const Nest<Value>& state = {});

  /// What an input that is not listed is when a call leaves it out. Recording only.
  virtual Value defaultInput(size_t /*leaf*/) { return {}; }

  /// For a loaded model: another whose variables start with the present values. Null for other networks,
  /// which are built again from their recipe.
  virtual NetworkPtr clone() { return nullptr; }
  /// Null for a network that another one made.
  const Recipe* recipe() const { return recipe_.get(); }
  void setRecipe(std::shared_ptr<const Recipe> recipe) { recipe_ = std::move(recipe); }
  /// Whether it stands for its own copies.
  bool isSingleton() const { return singleton_; }
  void setSingleton(bool singleton) { singleton_ = singleton; }

 protected:
  /// Records one step on arguments that fit the signature.
  virtual OutputAndState compute(const Nest<Value>& input, const Nest<Value>& state) = 0;
  /// Makes `forward` and callables take just this, if it is given.
  void declareInput(const std::optional<Nest<Spec>>& input);

  // Set by the constructor of a derived class.
  Signature signature_;
  std::string name_;
  Json metadata_;
  Json origin_;

 private:
  void checkInput(const Nest<Value>& input) const;

  const char* kind_;
  std::shared_ptr<const Recipe> recipe_;
  std::optional<Nest<Spec>> outputSpec_;
  bool singleton_ = false;
  bool isInferring_ = false;
};

/// Shares a new network. Unlike std::make_shared, it adds no code for each class.
NetworkPtr own(Network* network);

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

struct NetworkCallOptions {
  enum class Action : uint8_t { AsItIs, Mode, Sample };

  /// Whether the state is an argument and a result, and not kept by the callable.
  bool hasExplicitState = false;
  /// The only outputs to compute.
  std::optional<Vector<std::string>> pick{};
  /// What becomes of a distribution.
  Action action = Action::AsItIs;
};

/// Its options name it after the network, and allow unused inputs.
CallableDefinition defineCallable(Network& network, const NetworkCallOptions& options = {});

}  // namespace reflexarc::nn
