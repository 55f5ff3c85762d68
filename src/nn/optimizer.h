#pragma once

#include "nn/module.h"

namespace reflexarc::nn {

/// SGD or Adam, step for step as PyTorch's. Slots appear when a variable is first trained.
class Optimizer final : public Module {
 public:
  using Updates = std::vector<std::pair<VariablePtr, Value>>;

  /// `kind` is "Sgd" or "Adam"; docs/networks.md lists the arguments.
  Optimizer(Context& context, std::string_view kind, const Dynamic& args);

  /// One step down the gradient of `loss` for `variables`; those that it does not reach are left out.
  Updates updates(const Value& loss, const std::vector<VariablePtr>& variables);
  /// For all trainable variables that `loss` reads.
  Updates updates(const Value& loss);

  std::vector<Slot> slots() const override { return slots_; }
  Optimizer* asOptimizer() override { return this; }

 private:
  VariablePtr slot(const VariablePtr& original, const char* name, const TensorType& type);
  Value sgdDirection(const VariablePtr& variable, const Value& gradient, Updates& updates);
  Value adamDirection(const VariablePtr& variable, const Value& gradient, Updates& updates);

  bool isAdam_;
  /// A number, a variable or a symbolic value.
  Dynamic learningRate_;
  double weightDecay_;
  bool decouplesDecay_;
  double momentum_;
  double dampening_;
  bool nesterov_;
  double beta1_;
  double beta2_;
  double epsilon_;
  bool amsgrad_;
  std::vector<Slot> slots_;
  /// By `<id of the original> <name>`.
  std::map<std::string, size_t> slotIndex_;
};

}  // namespace reflexarc::nn
