#include "models/lowering/trainable.h"

#include <algorithm>
#include <cmath>

#include "kernels/reduce.h"
#include "models/lowering/analysis.h"
#include "models/lowering/operator_table.h"

namespace reflexarc::models {
namespace {

/// How an output depends on a value. The strongest use counts.
enum class Use : uint8_t {
  None,
  /// As a statistic, a bound, a threshold, an exponent or a filler.
  Setting,
  Factor,
  /// As the weight or bias of a layer.
  Weight,
};

struct UseRule {
  std::string_view type;
  uint8_t firstInput;
  Use use;
};

constexpr UseRule kUseRules[] = {
    {"BatchNormalization", 3, Use::Setting},
    {"Clip", 1, Use::Setting},
    {"DequantizeLinear", 1, Use::Setting},
    {"Dropout", 1, Use::Setting},
    {"Pad", 1, Use::Setting},
    {"Pow", 1, Use::Setting},
    {"QuantizeLinear", 1, Use::Setting},
    {"Resize", 1, Use::Setting},
    {"Upsample", 1, Use::Setting},
    {"Where", 0, Use::Setting},
    {"Add", 0, Use::Weight},
    {"Conv", 1, Use::Weight},
    {"ConvTranspose", 1, Use::Weight},
    {"Gemm", 0, Use::Weight},
    {"MatMul", 0, Use::Weight},
    {"PRelu", 1, Use::Weight},
};

Use useOfInput(const CheckedNode& node, size_t input, Use ofOutput) {
  if (!passesGradient(node)) return Use::Setting;
  if (node.op->has(Operator::kKeepsValues))
    return input == 0 || node.op->maxInputs == Operator::kAny ? ofOutput : Use::None;
  for (const UseRule& rule : kUseRules) {
    if (rule.type == node.op->name && input >= rule.firstInput) return rule.use;
  }
  return Use::Factor;
}

void markUses(const CheckedGraph& graph, Vector<Use>& uses) {
  const auto mark = [&](int64_t slot, Use use) {
    if (slot != kNoSlot) uses[slot] = std::max(uses[slot], use);
  };
  for (const int64_t slot : graph.outputs) mark(slot, Use::Factor);
  for (size_t at = graph.nodes.size(); at-- > 0;) {
    const CheckedNode& node = graph.nodes[at];
    Use strongest = Use::None;
    for (const int64_t slot : node.outputs) {
      if (slot != kNoSlot) strongest = std::max(strongest, uses[slot]);
    }
    if (strongest == Use::None) continue;
    for (const CheckedGraph& subgraph : node.subgraphs) markUses(subgraph, uses);
    for (size_t input = 0; input < node.inputs.size(); ++input)
      mark(node.inputs[input], useOfInput(node, input, strongest));
  }
}

/// As `val_70`, `onnx::Mul_3` and `gelu/mul/x:0` are, and `actor.log_std` is not.
bool isNamedByExporter(std::string_view name) {
  return name.empty() || name.find_first_of(":/") != name.npos || (name.back() >= '0' && name.back() <= '9');
}

bool isEpsilon(double value) { return value > 0 && value <= 1e-5F; }

/// Zeros beside ones or beside huge negative numbers, and nothing else.
bool isMask(const Tensor& tensor) {
  constexpr double kHidden = -1e4;
  size_t zeros = 0;
  for (size_t at = 0; at < tensor.size(); ++at) {
    const double value = tensor.real(at);
    if (value != 0 && value != 1 && value > kHidden) return false;
    zeros += value == 0 ? 1 : 0;
  }
  return tensor.shape().size() > 1 && zeros != 0 && zeros != tensor.size();
}

bool isFinite(const Tensor& tensor) {
  if (tensor.dtype() == Dtype::Float32) return kernels::areFinite(tensor.data<float>(), tensor.size());
  for (size_t at = 0; at < tensor.size(); ++at) {
    if (!std::isfinite(tensor.real(at))) return false;
  }
  return true;
}

bool looksLearned(const ModelTensor& variable, Use use) {
  const Tensor& tensor = variable.tensor;
  if (use <= Use::Setting || !isFinite(tensor)) return false;
  if (tensor.size() != 1) return !isMask(tensor);
  if (isEpsilon(tensor.real(0))) return false;
  return !isNamedByExporter(variable.key) || (use == Use::Weight && !tensor.shape().empty());
}

}  // namespace

Vector<bool> trainableVariables(const Model& model, const CheckedModel& checked) {
  Vector<Use> uses(checked.slotCount);
  markUses(checked.main, uses);
  Vector<bool> trainable;
  for (const ModelTensorPtr& weight : model.weights) {
    if (!weight->isVariable()) continue;
    const size_t slot = trainable.size();
    trainable.push_back(weight->role == ModelTensor::Role::UnmarkedVariable
                            ? looksLearned(*weight, checked.isRead[slot] ? uses[slot] : Use::Weight)
                            : weight->role == ModelTensor::Role::TrainableVariable);
  }
  return trainable;
}

}  // namespace reflexarc::models
