#include "api/nn/optimizers.h"

#include "api/nn/modules.h"
#include "api/operands.h"
#include "api/recording.h"
#include "graph/ops.h"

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

Vector<Field> variablesUnder(const Dynamic& walk) {
  const ObjectGraph graph = objectGraphFrom(walk);
  Vector<Field> fields;
  for (const size_t node : graph.variables()) fields.push_back({graph[node].path, graph[node].variable});
  return fields;
}

}  // namespace

OptimizerOptions optimizerOptionsFrom(std::string_view kind, const Dynamic& args) {
  using Method = OptimizerOptions::Method;
  OptimizerOptions options;
  options.method = kind == "Adam" ? Method::Adam : kind == "RMSprop" ? Method::RmsProp : Method::Sgd;
  constexpr const char* kKeys[] = {"learningRate weightDecay momentum dampening nesterov",
                                   "learningRate weightDecay decoupledWeightDecay betas eps amsgrad",
                                   "learningRate weightDecay alpha eps momentum centered"};
  args.allowOnly(kKeys[static_cast<size_t>(options.method)]);
  if (options.method == Method::RmsProp) {
    options.learningRate = 0.01;
    options.beta2 = numberBelow(1, args["alpha"], "alpha", 0.99);
    options.isCentered = args["centered"].boolOr(false);
  }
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

Gradients gradientsFrom(const Dynamic& pairs) {
  Gradients gradients;
  for (const Dynamic& pair : pairs.asList()) {
    const VariablePtr variable = pair.at(0).as<Variable>();
    gradients.emplace_back(variable, pair.at(1).isNull() ? Value() : valueFor(*variable, pair.at(1)));
  }
  return gradients;
}

Dynamic pairsOf(const Updates& updates) {
  Dynamic::List pairs;
  for (const auto& [variable, value] : updates) pairs.push_back(Dynamic::list({variable, toDynamic(value)}));
  return pairs;
}

Value scalarFrom(const Dynamic& given, const char* name, double limit) {
  if (!given.is(Dynamic::Kind::Object)) {
    if (!given.is(Dynamic::Kind::Number) || !(given.asNumber() >= 0 && given.asNumber() <= limit))
      fail(ErrorCode::Structure, "{}: expected a number from 0 to {}", name, limit);
    return ops::scalar(given.asNumber(), Dtype::Float64);
  }
  const Value value = valueFrom(given);
  if (value.rank() != 0) fail(ErrorCode::Shape, "{}: expected a scalar, got {}", name, value.shape());
  return value;
}

Dynamic softUpdateFrom(const Dynamic& target, const Dynamic& source, const Dynamic& tau) {
  return pairsOf(softUpdate(variablesUnder(target), variablesUnder(source),
                            tau.isNull() ? Value() : scalarFrom(tau, "tau", 1)));
}

}  // namespace reflexarc::nn
