#include <algorithm>

#include "graph/ops.h"
#include "io/json.h"
#include "models/sb3/agent.h"

namespace reflexarc::sb3 {
namespace {

using Kind = Space::Kind;

Value floats(const Tensor& tensor) { return constant(tensor.converted(Dtype::Float32)); }

Value normalize(const Observation& observation, const Value& x, double clip) {
  Value centred;
  if (x.dtype() == Dtype::Float32) {
    // The mean in two parts keeps float64's accuracy where it dwarfs the deviation, on float32 kernels.
    const Tensor high = observation.mean.converted(Dtype::Float32);
    std::vector<double> low = observation.mean.reals();
    for (size_t at = 0; at < low.size(); ++at) low[at] -= high.real(at);
    centred = x - constant(high) - constant(Tensor::fromReals(Dtype::Float32, high.shape(), low));
  } else {
    centred = ops::cast(ops::cast(x, Dtype::Float64) - constant(observation.mean), Dtype::Float32);
  }
  return ops::clamp(centred * floats(observation.inverseDeviation), -clip, clip);
}

Value oneHots(const Value& x, const Dims& counts) {
  const Value columns = ops::reshape(ops::cast(x, Dtype::Int64), {-1, std::ssize(counts)});
  Values parts;
  for (const int64_t count : counts) {
    // Looking the value up makes one that is outside the space an `index` error.
    const Value column = ops::select(columns, 1, std::ssize(parts));
    parts.push_back(ops::oneHot(ops::take(ops::arange(count), column, 0, ops::Negatives::Refuse), count));
  }
  return ops::concat(parts, 1);
}

Value choose(const Value& logits, bool isSampling) {
  return ops::cast(isSampling ? ops::categorical(ops::randomKey(), logits) : ops::argMax(logits, -1),
                   Dtype::Int32);
}

Value noiseLike(const Value& x) { return ops::normalLike(ops::randomKey(), x); }
Value uniformLike(const Value& x) { return ops::uniformLike(ops::randomKey(), x); }

/// `predict` of any policy. Its layers are read off the names of the weights.
class Policy : public nn::Network {
 public:
  Policy(Context& context, std::shared_ptr<const Agent> agent, std::vector<StoredTensor> weights)
      : Network(context, "Model"), agent_(std::move(agent)) {
    metadata_ = agent_->metadata;
    name_ = lastPart(metadata_["policy_class"].asString(), '.');
    adopt(std::move(weights));
    std::vector<std::pair<std::string, Nest<Spec>>> inputs;
    for (const Observation& observation : agent_->observations) {
      TensorType type = observation.space.type;
      if (const Dims order = imageOrder(observation); !order.empty()) {
        type.shape = pickDims(insertDim(type.shape, 0, 1), subDims(invertPermutation(order), 1));
      }
      inputs.emplace_back(observation.key, Spec(std::move(type)));
    }
    signature_.input = Nest<Spec>::map(inputs);
    int64_t layers = 0;
    while (has(format("lstm_actor.weight_hh_l{}", layers))) ++layers;
    if (layers == 0) return;
    if (has("lstm_actor.weight_hr_l0") || has("lstm_actor.weight_hh_l0_reverse")) {
      fail(ErrorCode::Unsupported, "not supported: an LSTM with projections or two directions");
    }
    const Spec state(Dtype::Float32,
                     {layers, elementCount(subDims(variable("lstm_actor.weight_hh_l0")->type().shape, 1))});
    signature_.state = Nest<Spec>::list({state, state});
  }

 protected:
  nn::Step compute(const Nest<Value>& input, const Nest<Value>& state) override {
    nn::Step step;
    Value x = features(input);
    if (isRnn()) x = recur(x, state, step.state);
    switch (agent_->family) {
      case Family::ActorCritic:
        x = actorCritic(x);
        break;
      case Family::Dqn:
        x = epsilonGreedy(mlp("q_net.q_net.", x, true));
        break;
      case Family::Sac:
        x = softActor(mlp("actor.latent_pi.", x, false));
        break;
      case Family::Td3:
        x = toBox(ops::tanh(mlp("actor.mu.", x, true)), true);
        break;
    }
    step.output = Nest<Value>::map({{"action", x}});
    return step;
  }

  nn::NetworkPtr clone() override {
    StoredCheckpoint weights;
    for (const nn::Field& field : fields()) weights.add(field.name, field.variable->value());
    return std::make_shared<Policy>(context(), agent_, std::move(weights.tensors));
  }

 private:
  /// A module that the policy holds under several names stays one set of variables.
  void adopt(std::vector<StoredTensor> weights) {
    std::map<std::string, VariablePtr> seen;
    for (StoredTensor& weight : weights) {
      if (!isFloat(weight.type.dtype)) continue;
      VariablePtr& variable =
          seen[format("{} {}", reinterpret_cast<uintptr_t>(weight.tensor.data()), weight.type.text())];
      if (!variable) {
        const Tensor values = weight.tensor.converted(Dtype::Float32);
        const bool isShared = values.storage().use_count() > 2;
        variable = std::make_shared<Variable>(context(), isShared ? values.clone() : values, weight.key);
      }
      addVariable(weight.key, variable);
    }
  }

  bool has(const std::string& name) const { return variable(name) != nullptr; }

  Value weight(const std::string& name) const {
    if (!has(name)) fail(ErrorCode::Format, "policy.pth has no \"{}\"", name);
    return variable(name)->read();
  }

  Value optionalWeight(const std::string& name) const { return has(name) ? weight(name) : Value(); }

  Value linear(const std::string& layer, const Value& x) const {
    return ops::linear(x, weight(layer + ".weight"), optionalWeight(layer + ".bias"));
  }

  Value activate(const Value& x, const std::string& layer) const {
    using Plain = Value (*)(const Value&);
    static constexpr Plain kPlain[] = {ops::tanh,       ops::relu,      ops::sigmoid,  ops::selu,
                                       ops::silu,       ops::mish,      ops::softplus, ops::softsign,
                                       ops::logSigmoid, ops::hardSwish, ops::identity};
    const std::string& name = agent_->activation;
    const auto index = static_cast<size_t>(indexOfWord(kActivations, name));
    if (index < std::size(kPlain)) return kPlain[index](x);
    if (name == "ELU" || name == "CELU") return ops::elu(x);
    if (name == "LeakyReLU") return ops::leakyRelu(x);
    if (name == "GELU") return ops::gelu(x);
    if (name == "Hardsigmoid") return ops::hardSigmoid(x);
    if (name == "ReLU6") return ops::clamp(x, 0.0, 6.0);
    if (name == "Hardtanh") return ops::clamp(x, -1.0, 1.0);
    if (name == "Tanhshrink") return x - ops::tanh(x);
    return ops::leakyRelu(x, weight(layer + ".weight"));
  }

  /// Linear layers at 0, 2, 4 and so on, each but a head with an activation after it.
  Value mlp(const std::string& prefix, Value x, bool endsInHead) {
    const auto layer = [&](int64_t index) { return format("{}{}", prefix, index); };
    int64_t end = 0;
    while (has(layer(end) + ".weight")) end += 2;
    for (const nn::Field& field : fields()) {
      std::string_view rest = field.name;
      if (!takePrefix(rest, prefix)) continue;
      const int64_t index = takeDigits(rest);
      if (index >= end || (index % 2 == 1 && agent_->activation != "PReLU") ||
          indexOfWord(".weight .bias", rest) < 0) {
        fail(ErrorCode::Unsupported, "not supported: the custom layer of \"{}\"", field.name);
      }
    }
    for (int64_t index = 0; index < end || (endsInHead && index == 0); index += 2) {
      x = linear(layer(index), x);
      if (!endsInHead || index + 2 < end) x = activate(x, layer(index + 1));
    }
    return x;
  }

  /// The prefix of the NatureCNN that takes an observation; empty if that is only flattened.
  std::string cnnOf(const Observation& observation) const {
    static constexpr const char* kOwners[] = {"pi_", "q_net.", "actor.", "actor."};
    for (const char* owner : {kOwners[static_cast<size_t>(agent_->family)], ""}) {
      std::string prefix = format("{}features_extractor.", owner);
      if (agent_->isDict) prefix += format("extractors.{}.", observation.key);
      if (has(prefix + "cnn.0.weight")) return prefix;
    }
    return {};
  }

  /// The permutation from a batch of images as they come to the saved space; empty if none is needed.
  Dims imageOrder(const Observation& observation) const {
    if (!observation.isImage) return {};
    const Shape& shape = observation.space.type.shape;
    const bool isSavedFirst = !cnnOf(observation).empty() || shape[0] <= std::min(shape[1], shape[2]);
    if (isSavedFirst == agent_->channelsFirst) return {};
    return isSavedFirst ? Dims{0, 3, 1, 2} : Dims{0, 2, 3, 1};
  }

  Value featuresOf(const Observation& observation, Value x) const {
    const Space& space = observation.space;
    if (!space.counts.empty()) return oneHots(x, space.counts);
    if (const Dims order = imageOrder(observation); !order.empty()) x = ops::permute(x, order);
    x = observation.mean ? normalize(observation, x, agent_->observationClip) : ops::cast(x, Dtype::Float32);
    if (observation.isImage && agent_->settings["normalize_images"].boolOr(true)) x = x / 255.0;
    const std::string cnn = cnnOf(observation);
    if (cnn.empty()) return x.rank() == 1 ? ops::unsqueeze(x, 1) : ops::flatten(x, 1);
    for (int64_t index = 0, stride = 4; stride > 0; index += 2, stride /= 2) {
      const std::string layer = format("{}cnn.{}.", cnn, index);
      x = ops::relu(
          ops::conv(x, weight(layer + "weight"), weight(layer + "bias"), {.stride = {stride, stride}}));
    }
    return ops::relu(linear(cnn + "linear.0", ops::flatten(x, 1)));
  }

  Value features(const Nest<Value>& input) const {
    Values parts;
    for (const Observation& observation : agent_->observations) {
      parts.push_back(featuresOf(observation, input.field(observation.key).leaf()));
    }
    return parts.size() == 1 ? parts[0] : ops::concat(parts, 1);
  }

  /// The state is `[h, c]`, each `[B, layers, size]`.
  Value recur(Value x, const Nest<Value>& state, Nest<Value>& nextState) const {
    Values hidden;
    Values cells;
    for (int64_t layer = 0; layer < signature_.state.leaves[0].shape[0]; ++layer) {
      const auto project = [&](const Value& from, const char* side) {
        return ops::linear(from, weight(format("lstm_actor.weight_{}_l{}", side, layer)),
                           optionalWeight(format("lstm_actor.bias_{}_l{}", side, layer)));
      };
      const Value gates = project(x, "ih") + project(ops::select(state.leaves[0], 1, layer), "hh");
      const Values next = ops::lstmCell(gates, ops::select(state.leaves[1], 1, layer));
      x = next[0];
      hidden.push_back(next[0]);
      cells.push_back(next[1]);
    }
    nextState = Nest<Value>::list({ops::stack(hidden, 1), ops::stack(cells, 1)});
    return x;
  }

  Value actorCritic(const Value& features) {
    // Before version 1.8 the actor and the critic could share their first layers.
    const Value latent =
        mlp("mlp_extractor.policy_net.", mlp("mlp_extractor.shared_net.", features, false), false);
    const Value x = linear("action_net", latent);
    const Space& space = agent_->action;
    const bool isSampling = nn::wantsSamples();
    if (space.kind == Kind::MultiBinary) {
      return ops::cast(isSampling ? ops::lt(uniformLike(x), ops::sigmoid(x)) : ops::gt(x, 0.0),
                       Dtype::Float32);
    }
    if (space.kind != Kind::Box) {
      Values choices;
      for (const Value& logits : ops::split(x, space.counts, 1))
        choices.push_back(choose(logits, isSampling));
      return space.kind == Kind::Discrete ? choices[0] : ops::stack(choices, 1);
    }
    const bool isSquashed = agent_->settings["squash_output"].boolOr(false);
    const Value action = isSampling ? x + noiseLike(x) * deviation(weight("log_std"), latent) : x;
    return toBox(isSquashed && weight("log_std").rank() == 2 ? ops::tanh(action) : action, isSquashed);
  }

  /// A matrix of log deviations means gSDE, whose noise at one step is normal with this deviation.
  Value deviation(const Value& logDeviation, const Value& latent) const {
    Value scale = ops::exp(logDeviation);
    if (logDeviation.rank() != 2) return scale;
    if (!agent_->settings["sde_net_arch"].isNull())
      fail(ErrorCode::Unsupported, "not supported: sampling with sde_net_arch");
    constexpr double kEpsilon = 1e-6;
    if (agent_->settings["use_expln"].boolOr(false)) {
      scale =
          ops::where(ops::gt(logDeviation, 0.0), ops::log1p(ops::relu(logDeviation) + kEpsilon) + 1.0, scale);
    }
    return ops::sqrt(ops::matmul(ops::square(latent), ops::square(scale)) + kEpsilon);
  }

  Value epsilonGreedy(const Value& values) const {
    Value best = choose(values, false);
    if (!nn::wantsSamples()) return best;
    const Value explores = ops::lt(uniformLike(ops::select(values, 1, 0)), agent_->explorationRate);
    return ops::where(explores, choose(ops::fullLike(values, 0), true), best);
  }

  Value softActor(const Value& latent) const {
    const bool isClipped = has("actor.mu.0.weight");
    Value x = linear(isClipped ? "actor.mu.0" : "actor.mu", latent);
    const double clip = agent_->settings["clip_mean"].numberOr(2);
    if (isClipped) x = ops::clamp(x, -clip, clip);
    if (nn::wantsSamples()) {
      const Value scale = has("actor.log_std")
                              ? deviation(weight("actor.log_std"), latent)
                              : ops::exp(ops::clamp(linear("actor.log_std", latent), -20.0, 2.0));
      x = x + noiseLike(x) * scale;
    }
    return toBox(ops::tanh(x), true);
  }

  /// Scales from [-1, 1] to the bounds, or clips to them.
  Value toBox(Value x, bool isSquashed) const {
    const Space& space = agent_->action;
    if (space.kind != Kind::Box || x.dim(-1) != elementCount(space.type.shape)) {
      fail(ErrorCode::Format, "{} outputs do not fit the action space", x.dim(-1));
    }
    if (space.type.shape.size() != 1) x = ops::reshape(x, insertDim(space.type.shape, 0, -1));
    const Value low = floats(space.low);
    const Value high = floats(space.high);
    return isSquashed ? low + (x + 1.0) * ((high - low) * 0.5) : ops::clamp(x, low, high);
  }

  std::shared_ptr<const Agent> agent_;
};

}  // namespace

nn::NetworkPtr loadAgent(Context& context, std::string_view json, StoredCheckpoint weights,
                         const LoadOptions& options) {
  try {
    const auto agent = std::make_shared<const Agent>(describeAgent(json, options));
    auto policy = std::make_shared<Policy>(context, agent, std::move(weights.tensors));
    // Recording a step shows now, and not at the first call, whether the weights fit the spaces.
    policy->outputSpec();
    return policy;
  } catch (const Error& error) {
    if (!isArgumentFault(error) && error.code() != ErrorCode::Truncated) throw;
    fail(ErrorCode::Format, "the agent is inconsistent: {}", error.message());
  }
}

}  // namespace reflexarc::sb3
