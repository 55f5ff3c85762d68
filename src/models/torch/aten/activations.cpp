#include <cmath>

#include "models/program/layers.h"
#include "models/torch/aten/table.h"

namespace reflexarc::torch {
namespace {

/// One that other formats have too. Its alpha, if it has one, may be the second argument.
Term common(const Call& call, Term x) {
  models::ActivationSpec activation =
      activationNamed(call.name, models::Spelling::Any).value_or(models::ActivationSpec());
  activation.alpha = call.knownReal(1, activation.alpha);
  return call.draft.defer({x}, 1, [activation](models::ModelBuilder& builder, const models::Refs& given) {
    return models::Refs{activate(builder, activation, given[0])};
  })[0];
}

Value plain(const Call& call) { return common(call, call.tensor(0)); }

Value elu(const Call& call) {
  const Term x = call.tensor(0);
  const double scale = call.knownReal(2, 1);
  const double inputScale = call.knownReal(3, 1);
  const Term y = common(call, inputScale == 1 ? x : where(less(x, 0), x * inputScale, x));
  return scale == 1 ? y : y * scale;
}

Value hardTanh(const Call& call) {
  const Term x = call.tensor(0);
  const bool isSix = call.name == "relu6";
  return x.op("Clip", {call.tensorLike(1, x, isSix ? 0 : -1), call.tensorLike(2, x, isSix ? 6 : 1)});
}

Value softplus(const Call& call) {
  constexpr double kUsualThreshold = 20;
  const Term x = call.tensor(0);
  const double beta = call.knownReal(1, 1);
  const double threshold = call.knownReal(2, kUsualThreshold);
  const Term y = beta == 1 ? x.op("Softplus") : (x * beta).op("Softplus") / beta;
  // Above the usual threshold, the function and the line are the same float.
  return threshold >= kUsualThreshold ? y : where(less(threshold, x * beta), x, y);
}

Value prelu(const Call& call) {
  const Term x = call.tensor(0);
  // The slopes lie along axis 1.
  const Term ones = x.shapeFrom(2) * 0 + 1;
  const Term slopes = call.name == "prelu" ? call.tensor(1).reshape(sizesOf({-1, ones})) : call.tensor(1);
  return x.op("PRelu", slopes);
}

Value randomisedRelu(const Call& call) {
  const size_t lower = call.name == "rrelu" ? 1 : 2;
  if (call.flag(lower + 2)) refuse("training");
  const double slope = (call.knownReal(lower, 1.0 / 8) + call.knownReal(lower + 1, 1.0 / 3)) / 2;
  const Term y = call.tensor(0).op("LeakyRelu", {}, {{"alpha", slope}});
  return call.name == "rrelu" ? y : call.tracer.tuple({y, call[1]});
}

Value shrink(const Call& call) {
  const double lambda = call.knownReal(1, 0.5);
  return call.tensor(0).op("Shrink", {},
                           {{"lambd", lambda}, {"bias", call.name == "softshrink" ? lambda : 0.0}});
}

Value softmax(const Call& call) {
  const Term x = call[2].is(Kind::Bool) ? call.tensor(0) : call.inDtype(call.tensor(0), 2);
  const bool isLog = call.name.find("log") != std::string_view::npos;
  const Term y = x.op(isLog ? "LogSoftmax" : "Softmax", {}, {{"axis", call.integer(1)}});
  if (call.name != "_safe_softmax") return y;
  return where(equal(x.reduce("ReduceMax", call.integers(1), true), -INFINITY), 0, y);
}

/// A file saved in training mode drops in PyTorch too.
Value dropout(const Call& call) {
  if (!call.flag(2) || (call[1].isKnownNumber() && call[1].real == 0)) return call[0];
  if (call.name.find("alpha") != std::string_view::npos) refuse("training");
  const Term x = call.tensor(0);
  const Term ratio = call.tensorLike(1, x);
  const Term training = scalar(1, Dtype::Bool);
  if (call.name == "dropout") return x.op("Dropout", {ratio, training});
  const Term channels = x.like(1).expand(concat({x.shape(0, 2), x.shapeFrom(2) * 0 + 1}));
  return x * channels.op("Dropout", {ratio, training});
}

constexpr AtenOperator kOperators[] = {
    {"relu selu silu mish hardswish log_sigmoid hardsigmoid", "self", plain},
    {"celu leaky_relu", "self alpha|negative_slope", plain},
    {"sigmoid", "self", [](const Call& call) -> Value { return common(call, asFloat(call.tensor(0))); }},
    {"elu", "self alpha scale input_scale", elu},
    {"gelu", "self approximate",
     [](const Call& call) -> Value {
       return call.tensor(0).op("Gelu", {}, {{"approximate", call.text(1, "none")}});
     }},
    {"hardtanh relu6", "self min_val max_val", hardTanh},
    {"softplus", "self beta threshold", softplus},
    {"prelu _prelu_kernel", "self weight", prelu},
    {"rrelu", "self lower upper training", randomisedRelu},
    {"rrelu_with_noise_functional", "self noise lower upper training", randomisedRelu},
    {"softshrink hardshrink", "self lambd", shrink},
    {"softmax log_softmax _softmax _log_softmax _safe_softmax", "self dim dtype|half_to_float", softmax},
    {"dropout feature_dropout alpha_dropout feature_alpha_dropout", "self p train", dropout},
};

}  // namespace

AtenOperators activationOperators() { return kOperators; }

}  // namespace reflexarc::torch
