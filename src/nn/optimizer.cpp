#include "nn/optimizer.h"

#include "graph/ops.h"
#include "transforms/gradients.h"

namespace reflexarc::nn {

Optimizer::Optimizer(Context& context, OptimizerOptions options)
    : Module(context), options_(std::move(options)) {
  if (options_.nesterov && (options_.momentum == 0 || options_.dampening != 0)) {
    fail(ErrorCode::Structure, "nesterov needs a momentum and no dampening");
  }
  if (const Value rate = learningRate(Dtype::Float32); rate.rank() != 0) {
    fail(ErrorCode::Shape, "learningRate: expected a scalar, got {}", rate.shape());
  }
  if (options_.rateVariable) addVariable("learningRate", options_.rateVariable);
}

Value Optimizer::learningRate(Dtype dtype) const {
  const Value given = options_.rateVariable ? options_.rateVariable->read() : options_.rateValue;
  return given ? ops::cast(given, dtype) : ops::scalar(options_.learningRate, dtype);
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
  if (options_.momentum == 0) return gradient;
  const VariablePtr buffer = slot(variable, "momentum", variable->type());
  Value added = gradient;
  if (options_.dampening != 0) {
    // The first gradient is not dampened.
    const VariablePtr step = slot(variable, "step", {Dtype::Float64, {}});
    added = ops::where(ops::gt(step->read(), 0.0), gradient * (1 - options_.dampening), gradient);
    updates.emplace_back(step, step->read() + 1);
  }
  const Value velocity = options_.momentum * buffer->read() + added;
  updates.emplace_back(buffer, velocity);
  return options_.nesterov ? gradient + options_.momentum * velocity : velocity;
}

Value Optimizer::adamDirection(const VariablePtr& variable, const Value& gradient, Updates& updates) {
  const auto updated = [&](const VariablePtr& target, const Value& next) {
    return updates.emplace_back(target, next).second;
  };
  const VariablePtr first = slot(variable, "m", variable->type());
  const VariablePtr second = slot(variable, "v", variable->type());
  const VariablePtr counter = slot(variable, "step", {Dtype::Float64, {}});
  const Value step = updated(counter, counter->read() + 1);
  const Value mean = updated(first, options_.beta1 * first->read() + (1 - options_.beta1) * gradient);
  Value square =
      updated(second, options_.beta2 * second->read() + (1 - options_.beta2) * ops::square(gradient));
  if (options_.amsgrad) {
    const VariablePtr largest = slot(variable, "vhat", variable->type());
    square = updated(largest, ops::maximum(largest->read(), square));
  }
  const auto correction = [&](double beta) { return ops::cast(1 - ops::pow(beta, step), gradient.dtype()); };
  return mean / correction(options_.beta1) /
         (ops::sqrt(square / correction(options_.beta2)) + options_.epsilon);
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
    const Value decay = options_.weightDecay * weights;
    const Value gradient =
        options_.weightDecay != 0 && !options_.decouplesDecay ? slopes[i] + decay : slopes[i];
    Value direction = options_.method == OptimizerOptions::Method::Adam
                          ? adamDirection(trained[i], gradient, updates)
                          : sgdDirection(trained[i], gradient, updates);
    if (options_.decouplesDecay) direction = direction + decay;
    updates.emplace_back(trained[i], weights - learningRate(weights.dtype()) * direction);
  }
  return updates;
}

Optimizer::Updates Optimizer::updates(const Value& loss) { return updates(loss, trainableVariablesOf(loss)); }

}  // namespace reflexarc::nn
