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

Value Optimizer::average(const VariablePtr& variable, const char* name, double keep, const Value& x,
                         Updates& updates) {
  const VariablePtr mean = slot(variable, name, variable->type());
  return updates.emplace_back(mean, keep * mean->read() + (1 - keep) * x).second;
}

Value Optimizer::adamDirection(const VariablePtr& variable, const Value& gradient, Updates& updates) {
  const Value mean = average(variable, "m", options_.beta1, gradient, updates);
  Value square = average(variable, "v", options_.beta2, ops::square(gradient), updates);
  const VariablePtr counter = slot(variable, "step", {Dtype::Float64, {}});
  const Value step = updates.emplace_back(counter, counter->read() + 1).second;
  if (options_.amsgrad) {
    const VariablePtr largest = slot(variable, "vhat", variable->type());
    square = updates.emplace_back(largest, ops::maximum(largest->read(), square)).second;
  }
  const auto correction = [&](double beta) { return ops::cast(1 - ops::pow(beta, step), gradient.dtype()); };
  return mean / correction(options_.beta1) /
         (ops::sqrt(square / correction(options_.beta2)) + options_.epsilon);
}

Value Optimizer::rmsPropDirection(const VariablePtr& variable, const Value& gradient, Updates& updates) {
  Value square = average(variable, "rms", options_.beta2, ops::square(gradient), updates);
  if (options_.isCentered)
    square = square - ops::square(average(variable, "mg", options_.beta2, gradient, updates));
  return sgdDirection(variable, gradient / (ops::sqrt(square) + options_.epsilon), updates);
}

Updates Optimizer::apply(const Gradients& gradients) {
  // All are checked before any slot is made.
  std::map<uint64_t, size_t> seen;
  for (const auto& [variable, gradient] : gradients) {
    if (seen[variable->id()]++ > 0) fail(ErrorCode::Structure, "{} is named twice", variable->description());
    if (gradient && variable->trainable()) variable->checkAssignable(gradient.type());
  }
  Updates updates;
  for (const auto& [variable, slope] : gradients) {
    if (!slope || !variable->trainable()) continue;
    const Value weights = variable->read();
    const Value decay = options_.weightDecay * weights;
    const Value gradient = options_.weightDecay != 0 && !options_.decouplesDecay ? slope + decay : slope;
    using Method = OptimizerOptions::Method;
    Value direction = options_.method == Method::Adam      ? adamDirection(variable, gradient, updates)
                      : options_.method == Method::RmsProp ? rmsPropDirection(variable, gradient, updates)
                                                           : sgdDirection(variable, gradient, updates);
    if (options_.decouplesDecay) direction = direction + decay;
    updates.emplace_back(variable, weights - learningRate(weights.dtype()) * direction);
  }
  return updates;
}

Updates Optimizer::updates(const Value& loss, const Vector<VariablePtr>& variables) {
  Gradients found;
  Values targets;
  std::map<uint64_t, size_t> seen;
  for (const VariablePtr& variable : variables) {
    if (!variable->trainable() || !seen.emplace(variable->id(), 0).second) continue;
    found.emplace_back(variable, Value());
    targets.push_back(variable->reference());
  }
  const Values slopes = gradients(loss, targets);
  for (size_t i = 0; i < found.size(); ++i) found[i].second = slopes[i];
  return apply(found);
}

Updates Optimizer::updates(const Value& loss) { return updates(loss, trainableVariablesOf(loss)); }

}  // namespace reflexarc::nn
