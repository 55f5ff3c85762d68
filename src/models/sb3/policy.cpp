#include "models/sb3/policy.h"

#include "models/program/emit.h"
#include "models/sb3/layers.h"

namespace reflexarc::sb3 {
namespace {

using Kind = Space::Kind;

class Policy {
 public:
  Policy(const Agent& agent, StoredCheckpoint weights)
      : agent_(agent), layers_(b_, agent, std::move(weights)) {}

  models::Model build(const models::Names& outputs) {
    for (const Observation& observation : agent_.observations) {
      const Shape& saved = observation.space.type.shape;
      const Shape shape = observation.isTransposed ? pickDims(saved, {1, 2, 0}) : saved;
      observations_.push_back(
          b_.input({observation.key}, {observation.space.type.dtype, insertDim(shape, 0, kUnknown)}));
    }
    chooseAction();
    layers_.checkAllUsed();
    for (const std::string& name : outputs.empty() ? models::Names{"action"} : outputs) addOutput(name);
    b_.metadata() = agent_.metadata;
    models::Model model = b_.finish();
    model.name = agent_.policyClass;
    model.hasBatchAxis = true;
    return model;
  }

 private:
  Ref op(const char* type, Ref x) { return emit(b_, type, {x}); }
  Ref op(const char* type, Ref x, Ref y) { return emit(b_, type, {x, y}); }
  Ref op(const char* type, Ref x, double y) { return op(type, x, b_.scalar(y)); }
  Ref where(Ref condition, Ref x, Ref y) { return emit(b_, "Where", {condition, x, y}); }
  Ref floats(const Tensor& tensor) { return b_.constant(tensor.converted(Dtype::Float32)); }
  Ref expandLike(Ref x, Ref like) { return op("Expand", x, op("Shape", like)); }
  Ref meanOverSecondAxis(Ref x, bool keepsAxis) {
    return emit(b_, "ReduceMean", {x, b_.integers({1})}, "keepdims", keepsAxis);
  }

  void chooseAction() {
    switch (agent_.family) {
      case Family::ActorCritic:
        return actorCritic();
      case Family::Dqn:
        return epsilonGreedy(layers_.mlp("q_net.q_net.", layers_.features(observations_, "q_net."), true));
      case Family::QuantileDqn: {
        const Ref all =
            layers_.mlp("quantile_net.quantile_net.", layers_.features(observations_, "quantile_net."), true);
        return epsilonGreedy(
            meanOverSecondAxis(reshape(b_, all, {0, -1, elementCount(agent_.action.counts)}), false));
      }
      case Family::Sac:
        return softActor();
      case Family::Td3:
        unitAction_ = op("Tanh", layers_.mlp("actor.mu.", layers_.features(observations_, "actor."), true));
        action_ = toBox(unitAction_, true);
        return;
      case Family::Ars: {
        const Ref x = layers_.mlp("action_net.", layers_.features(observations_, ""), true);
        const bool isSquashed = agent_.flag("squash_output", agent_.policyClass != "ARSLinearPolicy");
        action_ = agent_.action.kind == Kind::Discrete ? best(x)
                                                       : toBox(isSquashed ? op("Tanh", x) : x, isSquashed);
      }
    }
  }

  Ref best(Ref logits) {
    return cast(b_, b_.op("ArgMax", {logits}, {{"axis", 1}, {"keepdims", 0}}), Dtype::Int32);
  }
  Ref draw(Ref logits) { return dropAxis(b_, op("Multinomial", logits), 1); }

  void actorCritic() {
    features_ = layers_.features(observations_, "pi_");
    if (layers_.has("lstm_actor.weight_hh_l0")) features_ = layers_.lstm("lstm_actor", features_);
    // Before version 1.8 the actor and the critic could share their first layers.
    const Ref shared = layers_.mlp("mlp_extractor.shared_net.", features_, false);
    const Ref latent = layers_.mlp("mlp_extractor.policy_net.", shared, false);
    const Ref x = layers_.linear("action_net", latent);
    if (agent_.action.kind != Kind::Box) return chooseDiscrete(x);
    const bool isScaled = agent_.flag("squash_output", false);
    const bool hasDeviation = layers_.has("log_std");
    isSquashed_ = isScaled && hasDeviation && layers_.rankOf("log_std") == 2;
    chooseContinuous(
        x, hasDeviation ? deviation("log_std", latent) : b_.unsupported("sampling without log_std")[0],
        isScaled);
  }

  void chooseDiscrete(Ref x) {
    const Space& space = agent_.action;
    const bool isBinary = space.kind == Kind::MultiBinary;
    if (isBinary && !agent_.takesMasks) {
      action_ = cast(b_, op("Greater", x, 0), Dtype::Float32);
      sampled_ = cast(b_, op("Less", op("RandomUniformLike", x), op("Sigmoid", x)), Dtype::Float32);
      const Ref ones = addAxis(b_, x, 2);
      logits_ = {concat(b_, {expandLike(b_.scalar(0), ones), ones}, 2)};
      return;
    }
    // MaskablePPO takes each binary action for a choice between two.
    const Dims counts = isBinary ? Dims(space.type.byteCount(), 2) : space.counts;
    if (agent_.takesMasks) {
      constexpr double kMaskedLogit = -1e8;
      int64_t total = 0;
      for (const int64_t count : counts) total += count;
      const Ref masks = b_.input({"action_masks"}, {Dtype::Bool, {kUnknown, total}},
                                 Tensor::full(Dtype::Bool, {1, total}, 1));
      x = where(masks, x, b_.scalar(kMaskedLogit));
    }
    logits_ = b_.opWithOutputs(counts.size(), "Split", {x, b_.integers(counts)}, {{"axis", 1}});
    for (const bool isSampling : {false, true}) {
      Refs choices;
      for (const Ref logits : logits_) choices.push_back(isSampling ? draw(logits) : best(logits));
      Ref& result = isSampling ? sampled_ : action_;
      result = choices[0];
      if (space.kind == Kind::Discrete) continue;
      for (Ref& choice : choices) choice = addAxis(b_, choice, 1);
      result = cast(b_, concat(b_, choices, 1), isBinary ? Dtype::Float32 : Dtype::Int32);
    }
  }

  void chooseContinuous(Ref mean, Ref scale, bool isScaled) {
    mean_ = mean;
    scale_ = scale;
    const Ref drawn = op("Add", mean, op("Mul", op("RandomNormalLike", mean), scale));
    unitAction_ = isSquashed_ ? op("Tanh", mean) : mean;
    action_ = toBox(unitAction_, isScaled);
    sampled_ = toBox(isSquashed_ ? op("Tanh", drawn) : drawn, isScaled);
  }

  /// A matrix of log deviations means gSDE, whose noise at one step is normal with this deviation.
  Ref deviation(const char* name, Ref latent) {
    const Ref logDeviation = layers_.weight(name);
    Ref scale = op("Exp", logDeviation);
    if (layers_.rankOf(name) != 2) return scale;
    if (!agent_.settings["sde_net_arch"].isNull()) return b_.unsupported("sampling with sde_net_arch")[0];
    constexpr double kEpsilon = 1e-6;
    if (agent_.flag("use_expln", false)) {
      const Ref linear = op("Add", op("Log", op("Add", op("Relu", logDeviation), 1 + kEpsilon)), 1);
      scale = where(op("Greater", logDeviation, 0), linear, scale);
    }
    return op("Sqrt", op("Add", op("MatMul", op("Mul", latent, latent), op("Mul", scale, scale)), kEpsilon));
  }

  void epsilonGreedy(Ref values) {
    qValues_ = values;
    action_ = best(values);
    const Ref explores =
        op("Less", op("RandomUniformLike", select(b_, values, 1, 0)), agent_.explorationRate);
    sampled_ = where(explores, draw(expandLike(b_.scalar(0), values)), action_);
  }

  void softActor() {
    const Ref latent = layers_.mlp("actor.latent_pi.", layers_.features(observations_, "actor."), false);
    const bool isClipped = layers_.has("actor.mu.0.weight");
    Ref x = layers_.linear(isClipped ? "actor.mu.0" : "actor.mu", latent);
    const double bound = agent_.setting("clip_mean", 2);
    if (isClipped) x = clip(b_, x, -bound, bound);
    isSquashed_ = true;
    chooseContinuous(x,
                     layers_.has("actor.log_std")
                         ? deviation("actor.log_std", latent)
                         : op("Exp", clip(b_, layers_.linear("actor.log_std", latent), -20, 2)),
                     true);
  }

  Ref inActionShape(Ref x) { return reshape(b_, x, insertDim(agent_.action.type.shape, 0, 0)); }

  /// Scales from [-1, 1] to the bounds, or clips to them.
  Ref toBox(Ref x, bool isScaled) {
    const Space& space = agent_.action;
    if (space.kind != Kind::Box) fail(ErrorCode::Format, "the outputs do not fit the action space");
    b_.label("fit the action space");
    x = inActionShape(x);
    const Ref low = floats(space.low);
    const Ref high = floats(space.high);
    if (!isScaled) return op("Min", op("Max", x, low), high);
    return op("Add", low, op("Mul", op("Add", x, 1), op("Mul", op("Sub", high, low), 0.5)));
  }

  Ref value() {
    Ref x = layers_.features(observations_, "vf_");
    if (layers_.has("lstm_critic.weight_hh_l0")) {
      x = layers_.lstm("lstm_critic", x);
    } else if (layers_.has("lstm_actor.weight_hh_l0")) {
      x = layers_.has("critic.weight") ? layers_.linear("critic", x) : features_;
    }
    x = layers_.mlp("mlp_extractor.value_net.", layers_.mlp("mlp_extractor.shared_net.", x, false), false);
    return layers_.linear("value_net", x);
  }

  /// What each critic makes of the agent's own deterministic action. A distribution of values gives its mean.
  Ref criticValues() {
    const Ref x = concat(b_, {layers_.features(observations_, "critic."), unitAction_}, 1);
    Refs values;
    for (std::string critic = "critic.qf0."; values.empty() || layers_.has(critic + "0.bias");
         critic = format("critic.qf{}.", values.size())) {
      values.push_back(meanOverSecondAxis(layers_.mlp(critic, x, true), true));
    }
    return concat(b_, values, 1);
  }

  void addDistribution() {
    if (mean_) {
      const Ref mean = inActionShape(mean_);
      const auto add = [&](const char* key, Ref parameter) {
        b_.output({"distribution", key}, parameter).distribution = isSquashed_ ? "SquashedNormal" : "Normal";
      };
      add("loc", mean);
      add("scale", inActionShape(expandLike(scale_, mean_)));
      if (isSquashed_) add("min", expandLike(floats(agent_.action.low), mean));
      if (isSquashed_) add("max", expandLike(floats(agent_.action.high), mean));
    }
    const bool isList = agent_.action.kind == Kind::MultiDiscrete || logits_.size() > 1;
    for (size_t at = 0; at < logits_.size(); ++at) {
      const models::Path path =
          isList ? models::Path{"distribution", at, "logits"} : models::Path{"distribution", "logits"};
      b_.output(path, logits_[at]).distribution = "Categorical int32";
    }
  }

  void addOutput(const std::string& name) {
    const bool hasValue = agent_.family == Family::ActorCritic;
    const bool hasCritics = agent_.family == Family::Sac || agent_.family == Family::Td3;
    const bool hasDistribution = mean_ || !logits_.empty();
    if (name == "action") {
      b_.setSampled(b_.output({name}, action_), sampled_);
    } else if (name == "value" && hasValue) {
      b_.output({name}, value());
    } else if (name == "qValues" && (qValues_ || hasCritics)) {
      b_.output({name}, qValues_ ? qValues_ : criticValues());
    } else if (name == "distribution" && hasDistribution) {
      addDistribution();
    } else if (const Ref result = layers_.resultOf(name)) {
      b_.output({name}, result);
    } else {
      fail(ErrorCode::Structure, "outputs names \"{}\", but this agent gives action{}{}{} and its layers",
           name, hasValue ? ", value" : "", qValues_ || hasCritics ? ", qValues" : "",
           hasDistribution ? ", distribution" : "");
    }
  }

  const Agent& agent_;
  models::ModelBuilder b_;
  Layers layers_;
  Refs observations_;

  // What choosing the action leaves for the outputs. A family has only some of these.
  Ref action_;
  Ref sampled_;
  /// The actor's, after its LSTM.
  Ref features_;
  Ref qValues_;
  /// The deterministic action before it is scaled to the bounds.
  Ref unitAction_;
  Ref mean_;
  Ref scale_;
  bool isSquashed_ = false;
  /// One for each choice.
  Refs logits_;
};

}  // namespace

models::Model buildPolicy(const Agent& agent, StoredCheckpoint weights, const models::Names& outputs) {
  return Policy(agent, std::move(weights)).build(outputs);
}

}  // namespace reflexarc::sb3
