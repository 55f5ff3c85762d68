#include "nn/optimizer.h"

#include <cmath>

#include "api/operands.h"
#include "graph/ops.h"
#include "transforms/gradients.h"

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

Optimizer::Optimizer(Context& context, std::string_view kind, const Dynamic& args)
    : Module(context),
      isAdam_(kind == "Adam"),
      learningRate_(args["learningRate"]),
      weightDecay_(setting(args, "weightDecay", 0)),
      decouplesDecay_(args["decoupledWeightDecay"].boolOr(false)),
      momentum_(setting(args, "momentum", 0)),
      dampening_(setting(args, "dampening", 0)),
      nesterov_(args["nesterov"].boolOr(false)),
      beta1_(betaOf(args, 0, 0.9)),
      beta2_(betaOf(args, 1, 0.999)),
      epsilon_(setting(args, "eps", 1e-8)),
      amsgrad_(args["amsgrad"].boolOr(false)) {
  args.allowOnly(isAdam_ ? "learningRate weightDecay decoupledWeightDecay betas eps amsgrad"
                         : "learningRate weightDecay momentum dampening nesterov");
  if (nesterov_ && (momentum_ == 0 || dampening_ != 0)) {
    fail(ErrorCode::Structure, "nesterov needs a momentum and no dampening");
  }
  if (!learningRate_.is(Dynamic::Kind::Object)) {
    learningRate_ = setting(args, "learningRate", 1e-3);
  } else if (const Value rate = valueFrom(learningRate_); rate.rank() != 0) {
    fail(ErrorCode::Shape, "learningRate: expected a scalar, got {}", rate.shape());
  }
  if (learningRate_.holds<Variable>()) addVariable("learningRate", learningRate_.as<Variable>());
}

VariablePtr Optimizer::slot(const VariablePtr& original, const char* name, const TensorType& type) {
  const auto [entry, isNew] = slotIndex_.emplace(format("{} {}", original->id(), name), slots_.size());
  if (isNew) {
    // Not makeVariable, which would draw a seed and so change the weights of layers made later.
    const auto zeros = [type] { return Tensor::zeros(type.dtype, type.shape); };
    slots_.push_back({original, name,
                      std::make_shared<Variable>(context(), type, Variable::Initializer(zeros),
                                                 std::string(name), false)});
  }
  return slots_[entry->second].variable;
}

Value Optimizer::sgdDirection(const VariablePtr& variable, const Value& gradient, Updates& updates) {
  if (momentum_ == 0) return gradient;
  const VariablePtr buffer = slot(variable, "momentum", variable->type());
  Value added = gradient;
  if (dampening_ != 0) {
    // The first gradient is not dampened.
    const VariablePtr step = slot(variable, "step", {Dtype::Float64, {}});
    added = ops::where(ops::gt(step->read(), 0.0), gradient * (1 - dampening_), gradient);
    updates.emplace_back(step, step->read() + 1);
  }
  const Value velocity = momentum_ * buffer->read() + added;
  updates.emplace_back(buffer, velocity);
  return nesterov_ ? gradient + momentum_ * velocity : velocity;
}

Value Optimizer::adamDirection(const VariablePtr& variable, const Value& gradient, Updates& updates) {
  const auto updated = [&](const VariablePtr& target, const Value& next) {
    return updates.emplace_back(target, next).second;
  };
  const VariablePtr first = slot(variable, "m", variable->type());
  const VariablePtr second = slot(variable, "v", variable->type());
  const VariablePtr counter = slot(variable, "step", {Dtype::Float64, {}});
  const Value step = updated(counter, counter->read() + 1);
  const Value mean = updated(first, beta1_ * first->read() + (1 - beta1_) * gradient);
  Value square = updated(second, beta2_ * second->read() + (1 - beta2_) * ops::square(gradient));
  if (amsgrad_) {
    const VariablePtr largest = slot(variable, "vhat", variable->type());
    square = updated(largest, ops::maximum(largest->read(), square));
  }
  const auto correction = [&](double beta) { return ops::cast(1 - ops::pow(beta, step), gradient.dtype()); };
  return mean / correction(beta1_) / (ops::sqrt(square / correction(beta2_)) + epsilon_);
}

Optimizer::Updates Optimizer::updates(const Value& loss, const std::vector<VariablePtr>& variables) {
  std::vector<VariablePtr> trained;
  Values targets;
  std::unordered_map<uint64_t, size_t> seen;
  for (const VariablePtr& variable : variables) {
    if (!variable->trainable() || !seen.emplace(variable->id(), 0).second) continue;
    trained.push_back(variable);
    targets.push_back(variable->reference());
  }
  const Values slopes = gradients(loss, targets);
  Updates updates;
  for (size_t i = 0; i < trained.size(); ++i) {
    if (!slopes[i]) continue;
    const Value weights = trained[i]->read();
    const Value decay = weightDecay_ * weights;
    const Value gradient = weightDecay_ != 0 && !decouplesDecay_ ? slopes[i] + decay : slopes[i];
    Value direction =
        isAdam_ ? adamDirection(trained[i], gradient, updates) : sgdDirection(trained[i], gradient, updates);
    if (decouplesDecay_) direction = direction + decay;
    const Value rate = learningRate_.is(Dynamic::Kind::Number)
                           ? ops::scalar(learningRate_.asNumber(), weights.dtype())
                           : ops::cast(valueFrom(learningRate_), weights.dtype());
    updates.emplace_back(trained[i], weights - rate * direction);
  }
  return updates;
}

Optimizer::Updates Optimizer::updates(const Value& loss) { return updates(loss, trainableVariablesOf(loss)); }

}  // namespace reflexarc::nn
