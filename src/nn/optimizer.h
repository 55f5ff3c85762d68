#pragma once

#include "nn/updates.h"

namespace reflexarc::nn {

struct OptimizerOptions {
  enum class Method : uint8_t { Sgd, Adam, RmsProp };

  Method method = Method::Sgd;
  double learningRate = 1e-3;
  /// Either of these scalars takes the place of `learningRate`.
  VariablePtr rateVariable;
  Value rateValue;
  double weightDecay = 0;
  bool decouplesDecay = false;
  double momentum = 0;
  double dampening = 0;
  bool nesterov = false;
  double beta1 = 0.9;
  /// How slowly the mean square forgets; `alpha` in RMSprop.
  double beta2 = 0.999;
  double epsilon = 1e-8;
  bool amsgrad = false;
  bool isCentered = false;
};

/// SGD, Adam or RMSprop, step for step as PyTorch's. Slots appear when a variable is first trained.
class Optimizer final : public Module {
 public:
  Optimizer(Context& context, OptimizerOptions options);

  /// One step for each variable that has a gradient. Throws `shape` for one that does not fit its variable.
  Updates apply(const Gradients& gradients);
  /// One step down the gradient of `loss` for `variables`; those that it does not reach are left out.
  Updates updates(const Value& loss, const Vector<VariablePtr>& variables);
  /// For all trainable variables that `loss` reads.
  Updates updates(const Value& loss);

  Vector<Slot> slots() const override { return slots_; }
  Optimizer* asOptimizer() override { return this; }

 private:
  VariablePtr slot(const VariablePtr& original, const char* name, const TensorType& type);
  Value learningRate(Dtype dtype) const;
  Value sgdDirection(const VariablePtr& variable, const Value& gradient, Updates& updates);
  Value adamDirection(const VariablePtr& variable, const Value& gradient, Updates& updates);
  Value rmsPropDirection(const VariablePtr& variable, const Value& gradient, Updates& updates);
  /// Moves a slot the fraction `1 - keep` of the way to `x`, and gives its next value.
  Value average(const VariablePtr& variable, const char* name, double keep, const Value& x, Updates& updates);

  OptimizerOptions options_;
  Vector<Slot> slots_;
  /// By `<id of the original> <name>`.
  std::map<std::string, size_t> slotIndex_;
};

}  // namespace reflexarc::nn
