#pragma once

#include "nn/module.h"

namespace reflexarc::nn {

struct OptimizerOptions {
  enum class Method : uint8_t { Sgd, Adam };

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
  double beta2 = 0.999;
  double epsilon = 1e-8;
  bool amsgrad = false;
};

/// SGD or Adam, step for step as PyTorch's. Slots appear when a variable is first trained.
class Optimizer final : public Module {
 public:
  using Updates = std::vector<std::pair<VariablePtr, Value>>;

  Optimizer(Context& context, OptimizerOptions options);

  /// One step down the gradient of `loss` for `variables`; those that it does not reach are left out.
  Updates updates(const Value& loss, const std::vector<VariablePtr>& variables);
  /// For all trainable variables that `loss` reads.
  Updates updates(const Value& loss);

  std::vector<Slot> slots() const override { return slots_; }
  Optimizer* asOptimizer() override { return this; }

 private:
  VariablePtr slot(const VariablePtr& original, const char* name, const TensorType& type);
  Value learningRate(Dtype dtype) const;
  Value sgdDirection(const VariablePtr& variable, const Value& gradient, Updates& updates);
  Value adamDirection(const VariablePtr& variable, const Value& gradient, Updates& updates);

  OptimizerOptions options_;
  std::vector<Slot> slots_;
  /// By `<id of the original> <name>`.
  std::map<std::string, size_t> slotIndex_;
};

}  // namespace reflexarc::nn
