#include "api/nn/optimizers.h"

#include <cmath>

#include "api/operands.h"

namespace reflexarc::nn {
namespace {

double numberBelow(double limit, const Dynamic& given, const char* name, double fallback) {
  const double value = given.numberOr(fallback);
  if (!(value >= 0 && value < limit)) {
    fail(ErrorCode::Structure, "{}: expected a number in [0, {}), got {}", name, limit, value);
  }
  return value;
}

double setting(const Dynamic& args, const char* key, double fallback) {
  return numberBelow(INFINITY, args[key], key, fallback);
}

double betaOf(const Dynamic& args, size_t index, double fallback) {
  const Dynamic betas = args["betas"];
  if (betas.isNull()) return fallback;
  if (betas.asList().size() != 2)
    fail(ErrorCode::Structure, "betas: expected two numbers, got {}", betas.describe());
  return numberBelow(1, betas.at(index), "betas", fallback);
}

}  // namespace

OptimizerOptions optimizerOptionsFrom(std::string_view kind, const Dynamic& args) {
  const bool isAdam = kind == "Adam";
  args.allowOnly(isAdam ? "learningRate weightDecay decoupledWeightDecay betas eps amsgrad"
                        : "learningRate weightDecay momentum dampening nesterov");
  OptimizerOptions options;
  options.method = isAdam ? OptimizerOptions::Method::Adam : OptimizerOptions::Method::Sgd;
  if (const Dynamic rate = args["learningRate"]; rate.holds<Variable>()) {
    options.rateVariable = rate.as<Variable>();
  } else if (rate.is(Dynamic::Kind::Object)) {
    options.rateValue = valueFrom(rate);
  } else {
    options.learningRate = setting(args, "learningRate", options.learningRate);
  }
  options.weightDecay = setting(args, "weightDecay", 0);
  options.decouplesDecay = args["decoupledWeightDecay"].boolOr(false);
  options.momentum = setting(args, "momentum", 0);
  options.dampening = setting(args, "dampening", 0);
  options.nesterov = args["nesterov"].boolOr(false);
  options.beta1 = betaOf(args, 0, options.beta1);
  options.beta2 = betaOf(args, 1, options.beta2);
  options.epsilon = setting(args, "eps", options.epsilon);
  options.amsgrad = args["amsgrad"].boolOr(false);
  return options;
}

}  // namespace reflexarc::nn
