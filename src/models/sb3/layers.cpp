#include "models/sb3/layers.h"

#include "io/scanning.h"
#include "models/program/emit.h"

namespace reflexarc::sb3 {
namespace {

/// The starts of the names of tensors that choosing an action may do without.
constexpr std::string_view kTrainingParts =
    "mlp_extractor.value_net. value_net. vf_features_extractor. lstm_critic. critic. critic_target. "
    "actor_target. "
    "q_net_target. quantile_net_target. log_std actor.log_std sde_features_extractor. "
    "actor.sde_features_extractor.";

/// torch.compile wraps a module, at any depth.
std::string withoutCompileWrappers(std::string_view key) {
  constexpr std::string_view kWrapper = "_orig_mod.";
  std::string plain;
  for (; !key.empty(); key = textAfter(key, kWrapper)) plain += textBefore(key, kWrapper);
  return plain;
}

}  // namespace

Layers::Layers(models::ModelBuilder& builder, const Agent& agent, StoredCheckpoint weights)
    : builder_(builder), agent_(agent) {
  // A module that the policy holds under several names stays one set of variables.
  models::NameMap firstWithData;
  for (const StoredTensor& stored : weights.tensors) {
    if (!isFloat(stored.type.dtype)) continue;
    const std::string name = withoutCompileWrappers(stored.key);
    const std::string data =
        format("{} {}", reinterpret_cast<uintptr_t>(stored.tensor.data()), stored.type.text());
    Ref variable;
    if (firstWithData.contains(data)) {
      variable = weights_[firstWithData[data]].variable;
      builder.addKey(variable, name);
    } else {
      firstWithData[data] = weights_.size();
      const Tensor values = stored.tensor.converted(Dtype::Float32);
      variable = builder.variable(name, stored.isShared ? values.clone() : values,
                                  !lastPart(name, '.').starts_with("ra_"));
    }
    places_[name] = weights_.size();
    weights_.push_back({name, variable});
  }
}

bool Layers::has(std::string_view name, const char* ending) const {
  return places_.contains(format("{}{}", name, ending));
}

void Layers::label(std::string_view layer) { builder_.label(std::string(layer)); }

Ref Layers::weight(std::string_view name, const char* ending) {
  if (!has(name, ending)) fail(ErrorCode::Format, "policy.pth has no \"{}{}\"", name, ending);
  Weight& found = weights_[places_[format("{}{}", name, ending)]];
  found.isUsed = true;
  return found.variable;
}

size_t Layers::rankOf(std::string_view name) { return builder_.storedValueOf(weight(name))->shape().size(); }

void Layers::checkAllUsed() const {
  for (const Weight& weight : weights_) {
    // Where the actor's extractor has a name of its own, the plain one is the same or is the critic's.
    const std::string twin = "pi_" + weight.name;
    bool isNeedless = weight.isUsed || has(twin);
    for (std::string_view parts = kTrainingParts; !parts.empty(); parts = textAfter(parts, " "))
      isNeedless |= weight.name.starts_with(textBefore(parts, " "));
    if (!isNeedless) fail(ErrorCode::Unsupported, "not supported: the custom layer of \"{}\"", weight.name);
  }
}

Ref Layers::linear(std::string_view layer, Ref x) {
  label(layer);
  const Ref matrix = weight(layer, ".weight");
  return keepResult(matrix, emit(builder_, "Gemm", {x, matrix, optionalWeight(layer, ".bias")}, "transB", 1));
}

Ref Layers::keepResult(Ref variable, Ref result) {
  for (Weight& weight : weights_) {
    if (weight.variable == variable && !weight.result) weight.result = result;
  }
  return result;
}

Ref Layers::resultOf(std::string_view layer) {
  return has(layer, ".weight") ? weights_[places_[format("{}.weight", layer)]].result : Ref();
}

Ref Layers::activate(std::string_view layer, Ref x) {
  label(layer);
  if (agent_.activationClass == "PReLU") return emit(builder_, "PRelu", {x, weight(layer, ".weight")});
  if (agent_.activationClass == "Tanhshrink") return emit(builder_, "Sub", {x, emit(builder_, "Tanh", {x})});
  return models::activate(builder_, agent_.activation, x);
}

/// CrossQ's BatchRenorm, as it is outside training.
Ref Layers::renormalize(std::string_view layer, Ref x) {
  Refs inputs = {x};
  for (const char* part : {".scale", ".bias", ".ra_mean", ".ra_var"}) inputs.push_back(weight(layer, part));
  label(layer);
  return builder_.op("BatchNormalization", inputs, {{"epsilon", agent_.setting("batch_norm_eps", 0.001)}});
}

Ref Layers::mlp(std::string_view prefix, Ref x, bool endsInHead) {
  const auto layer = [&](int64_t index) { return format("{}{}", prefix, index); };
  const auto isRenorm = [&](int64_t index) { return has(layer(index), ".ra_mean"); };
  const auto exists = [&](int64_t index) { return has(layer(index), ".weight") || isRenorm(index); };
  for (int64_t index = 0; exists(index) || (endsInHead && index == 0); ++index) {
    if (isRenorm(index)) {
      x = renormalize(layer(index), x);
      continue;
    }
    x = linear(layer(index), x);
    ++index;
    if (!endsInHead || exists(index + 1)) x = activate(layer(index), x);
  }
  return x;
}

Ref Layers::normalize(const Observation& observation, Ref x) {
  const auto minus = [&](const Tensor& values) {
    return emit(builder_, "Sub", {x, builder_.constant(values)});
  };
  if (observation.space.type.dtype == Dtype::Float32) {
    // The mean in two parts keeps float64's accuracy where it dwarfs the deviation, on float32 kernels.
    const Tensor high = observation.mean.converted(Dtype::Float32);
    Vector<double> low = observation.mean.reals();
    for (size_t at = 0; at < low.size(); ++at) low[at] -= high.real(at);
    x = minus(high);
    x = minus(Tensor::fromReals(Dtype::Float32, high.shape(), low));
  } else {
    x = cast(builder_, x, Dtype::Float64);
    x = cast(builder_, minus(observation.mean), Dtype::Float32);
  }
  x = emit(builder_, "Mul", {x, builder_.constant(observation.inverseDeviation.converted(Dtype::Float32))});
  return clip(builder_, x, -agent_.observationClip, agent_.observationClip);
}

Ref Layers::oneHots(const Dims& counts, Ref x) {
  const Ref columns = reshape(builder_, cast(builder_, x, Dtype::Int64), {-1, std::ssize(counts)});
  const Ref offAndOn = builder_.constant(Tensor::fromIntegers(Dtype::Float32, {2}, {0, 1}));
  Refs parts;
  for (const int64_t count : counts) {
    const Ref column =
        emit(builder_, "CheckIndex", {select(builder_, columns, 1, std::ssize(parts))}, "count", count);
    parts.push_back(emit(builder_, "OneHot", {column, builder_.integer(count), offAndOn}));
  }
  return concat(builder_, parts, 1);
}

Ref Layers::featuresOf(const Observation& observation, Ref x, const char* owner) {
  label(observation.key);
  if (!observation.space.counts.empty()) return oneHots(observation.space.counts, x);
  if (observation.isTransposed) x = permute(builder_, x, {0, 3, 1, 2});
  x = observation.mean ? normalize(observation, x) : cast(builder_, x, Dtype::Float32);
  if (observation.isImage && agent_.flag("normalize_images", true))
    x = emit(builder_, "Div", {x, builder_.scalar(255)});

  const std::string member = agent_.isDict ? format("extractors.{}.", observation.key) : "";
  std::string cnn = format("{}features_extractor.{}", owner, member);
  if (!has(cnn, "cnn.0.weight")) cnn = "features_extractor." + member;
  if (!has(cnn, "cnn.0.weight")) return emit(builder_, "Flatten", {x});
  for (int64_t index = 0, stride = 4; stride > 0; index += 2, stride /= 2) {
    const std::string layer = format("{}cnn.{}", cnn, index);
    label(layer);
    const Ref kernel = weight(layer, ".weight");
    x = emit(builder_, "Conv", {x, kernel, weight(layer, ".bias")}, {"strides", Dims{stride, stride}});
    x = emit(builder_, "Relu", {keepResult(kernel, x)});
  }
  return emit(builder_, "Relu", {linear(cnn + "linear.0", emit(builder_, "Flatten", {x}))});
}

Ref Layers::features(const Refs& observations, const char* owner) {
  Refs parts;
  for (const Observation& observation : agent_.observations)
    parts.push_back(featuresOf(observation, observations[parts.size()], owner));
  return concat(builder_, parts, 1);
}

Ref Layers::lstm(std::string_view name, Ref x) {
  if (has(name, ".weight_hr_l0") || has(name, ".weight_hh_l0_reverse")) {
    fail(ErrorCode::Unsupported, "not supported: an LSTM with projections or two directions");
  }
  const auto part = [&](const char* kind, int64_t layer) { return format("{}.{}_l{}", name, kind, layer); };
  int64_t count = 0;
  while (has(part("weight_hh", count))) ++count;
  const int64_t size =
      elementCount(subDims(builder_.storedValueOf(weight(part("weight_hh", 0)))->shape(), 1));
  label(name);
  Ref states[2];
  Refs next[2];
  for (Ref& state : states)
    state = builder_.state({stateCount_++}, {Dtype::Float32, {kUnknown, count, size}});
  for (int64_t layer = 0; layer < count; ++layer) {
    const models::RecurrentSpec cell{.gateOrder = "ifco",
                                     .inputWeight = weight(part("weight_ih", layer)),
                                     .stateWeight = weight(part("weight_hh", layer)),
                                     .inputBias = optionalWeight(part("bias_ih", layer)),
                                     .stateBias = optionalWeight(part("bias_hh", layer))};
    const models::RecurrentResult result =
        recur(builder_, cell, addAxis(builder_, x, 0), select(builder_, states[0], 1, layer),
              select(builder_, states[1], 1, layer));
    x = result.h;
    next[0].push_back(addAxis(builder_, result.h, 1));
    next[1].push_back(addAxis(builder_, result.c, 1));
  }
  for (const int which : {0, 1}) builder_.setNext(states[which], concat(builder_, next[which], 1));
  return x;
}

}  // namespace reflexarc::sb3
