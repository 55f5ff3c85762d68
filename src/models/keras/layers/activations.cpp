#include "models/keras/layers/activations.h"

#include "io/scanning.h"

namespace reflexarc::keras {
namespace {

using Kind = models::ActivationSpec::Kind;

Ref rareFunction(ModelBuilder& b, std::string_view name, Ref x) {
  const auto number = [&](double value) { return b.scalarLike(value, x); };
  if (name == "soft_shrink" || name == "hard_shrink")
    return b.op("Shrink", {x}, {{"bias", name == "soft_shrink" ? 0.5 : 0.0}});
  if (name == "tanh_shrink") return b.op("Sub", {x, b.op("Tanh", {x})});
  if (name == "squareplus") {
    const Ref root = b.op("Sqrt", {b.op("Add", {b.op("Mul", {x, x}), number(4)})});
    return b.op("Mul", {b.op("Add", {x, root}), number(0.5)});
  }
  if (name == "sparse_plus") {
    const Ref ramp = b.op("HardSigmoid", {x}, {{"alpha", 0.5}});
    return b.op("Max", {b.op("Mul", {ramp, ramp}), x});
  }
  if (name != "glu") return {};
  const Refs halves = b.opWithOutputs(2, "Split", {x}, {{"axis", -1}, {"num_outputs", 2}});
  return b.op("Mul", {halves[0], b.op("Sigmoid", {halves[1]})});
}

/// Keras 3 renamed `alpha`.
double slopeOf(const Call& call, double fallback) {
  return call["negative_slope"].numberOr(call["alpha"].numberOr(fallback));
}

Value simple(Call& call, Kind kind, double alpha) {
  const Value x = call.floatInput();
  return x.with(activate(call.b, {kind, alpha}, x.ref));
}

Value relu(Call& call) {
  // Keras 2.2 wrapped NumPy's numbers.
  const auto plain = [&](const char* key) {
    return call[key].is(Json::Kind::Map) ? call[key]["value"] : call[key];
  };
  const Value x = call.floatInput();
  return x.with(generalRelu(call.b, x.ref, plain("negative_slope").numberOr(0), plain("max_value"),
                            plain("threshold").numberOr(0)));
}

Value prelu(Call& call) {
  const Value x = call.floatInput(1);
  return x.with(call.b.op("PRelu", {x.ref, call.weight("alpha", x.rank - 1).ref}));
}

Value softmax(Call& call) {
  ModelBuilder& b = call.b;
  const Value x = call.floatInput(1);
  const Dims axes = x.axes(call["axis"].isNull() ? Json(-1) : call["axis"]);
  const std::optional<Value> mask = call.dialect() == Dialect::Tfjs ? std::nullopt : call.maskOf(x);
  if (!mask) return x.with(softmaxOver(b, x.ref, axes));
  const Ref y = softmaxOver(b, b.op("Where", {mask->ref, x.ref, b.scalar(-1e9, x.dtype)}), axes);
  return x.with(call.dialect() == Dialect::Keras3 ? b.op("Where", {mask->ref, y, b.scalar(0, x.dtype)}) : y);
}

constexpr LayerRule kLayers[] = {
    {"Activation", [](Call& call) { return applyActivation(call, call.floatInput()); }, true},
    {"ELU", [](Call& call) { return simple(call, Kind::Elu, slopeOf(call, 1)); }, true},
    {"LeakyReLU", [](Call& call) { return simple(call, Kind::LeakyRelu, slopeOf(call, 0.3)); }, true},
    {"PReLU", prelu, true},
    {"ReLU", relu, true},
    {"Softmax", softmax, true},
    {"ThresholdedReLU",
     [](Call& call) { return simple(call, Kind::ThresholdedRelu, call["theta"].numberOr(1)); }, true},
};

}  // namespace

LayerRules activationLayers() { return kLayers; }

std::string activationName(const Json& activation) {
  if (!activation.is(Json::Kind::Map)) return activation.stringOr("linear");
  return textOf(textOf(activation["class_name"]) == "function" ? activation["config"]
                                                               : activation["class_name"]);
}

std::optional<models::ActivationSpec> commonActivation(std::string_view name, Dialect dialect) {
  using Spec = models::ActivationSpec;
  if (name == "linear") return Spec{Kind::Identity};
  if (name == "swish") return Spec{Kind::Silu};
  if (name == "hard_silu") return Spec{Kind::HardSwish};
  if (name == "leaky_relu") return Spec{Kind::LeakyRelu, 0.2};
  if (name == "sparse_sigmoid") return Spec{Kind::HardSigmoid, 0.5};
  if (name == "hard_sigmoid" && dialect != Dialect::Keras3) return Spec{Kind::HardSigmoid, 0.2};
  if (name.ends_with("softmax_v2")) name = name.substr(0, name.rfind('_'));
  // Another spelling is that of a layer or of someone's own function, whose settings are not known here.
  return models::activationNamed(name, models::Spelling::SnakeCase);
}

std::optional<Value> applyFunction(Call& call, std::string_view name, const Value& x) {
  const std::optional<models::ActivationSpec> common = commonActivation(name, call.dialect());
  const Ref y = common ? activate(call.b, *common, x.ref) : rareFunction(call.b, name, x.ref);
  return y ? std::optional(x.with(y)) : std::nullopt;
}

Value applyActivation(Call& call, const Value& x, const char* key) {
  const Json activation = call[key];
  if (activation["config"].is(Json::Kind::Map) && activation["config"].find("name") != nullptr) {
    return applyLayer(call.translation(), activation, call.place().inner(key, nameOf(activation)),
                      {{Argument::of({x})}})[0];
  }
  const std::string name = activationName(activation);
  const std::optional<Value> y = applyFunction(call, name, x);
  if (!y) fail(ErrorCode::Unsupported, "activation {}", name);
  return *y;
}

Ref generalRelu(ModelBuilder& b, Ref x, double slope, const Json& most, double threshold) {
  if (threshold == 0 && slope == 0 && !most.isNull()) return clip(b, x, 0, most.asNumber());
  Ref y = activate(b, {slope == 0 ? Kind::Relu : Kind::LeakyRelu, slope}, x);
  if (threshold != 0) {
    const Ref limit = b.scalarLike(threshold, x);
    y = b.op("Where", {b.op("Greater", {x, limit}), x,
                       b.op("Mul", {b.op("Sub", {x, limit}), b.scalarLike(slope, x)})});
  }
  return most.isNull() ? y : b.op("Min", {y, b.scalarLike(most.asNumber(), x)});
}

Ref softmaxOver(ModelBuilder& b, Ref x, const Dims& axes) {
  if (axes.size() == 1) return b.op("Softmax", {x}, {{"axis", axes[0]}});
  return b.op("Exp", {b.op("Sub", {x, b.op("ReduceLogSumExp", {x, b.integers(axes)})})});
}

}  // namespace reflexarc::keras
