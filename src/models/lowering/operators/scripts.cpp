// Operators beyond ONNX's, for programs that were written without knowing their inputs' ranks and dtypes.
#include "models/lowering/lowering.h"

namespace reflexarc::models {
namespace {

int categoryOf(Dtype dtype) { return isFloat(dtype) ? 2 : dtype == Dtype::Bool ? 0 : 1; }

/// PyTorch's rule. Tensors with axes decide the dtype; then scalars, and last the inputs that `numbers`
/// lists, count only if they are of a higher category.
Value promoteAll(Call& call) {
  const Values& inputs = call.inputs();
  const Dims numbers = call.integers("numbers");
  Dtype groups[3] = {Dtype::Bool, Dtype::Bool, Dtype::Bool};
  for (size_t at = 0; at < inputs.size(); ++at) {
    const bool isNumber = containsDim(numbers, static_cast<int64_t>(at));
    Dtype& group = groups[isNumber ? 2 : inputs[at].rank() == 0 ? 1 : 0];
    group = promote(group, isNumber && isFloat(inputs[at].dtype()) ? Dtype::Float32 : inputs[at].dtype());
  }
  Dtype common = Dtype::Bool;
  for (const Dtype group : groups) common = categoryOf(group) > categoryOf(common) ? group : common;
  if (call.flag("floats") && !isFloat(common)) common = Dtype::Float32;
  for (size_t at = 1; at < inputs.size(); ++at) call.addOutput(ops::cast(inputs[at], common));
  return ops::cast(inputs[0], common);
}

/// Gives its first input, and fails unless the second is true. Each `{}` of the message shows a further one.
Value require(Call& call) {
  if (call.demandInteger(1) != 0) return call[0];
  std::string message = call.attribute("message")->strings[0];
  for (size_t at = 2, gap = 0; (gap = message.find("{}", gap)) != std::string::npos; ++at) {
    const Tensor shown = call.has(at) ? demand(call[at]) : Tensor();
    message.replace(gap, 2,
                    !shown                  ? "?"
                    : shown.shape().empty() ? format("{}", shown.real(0))
                                            : format("{}", shown.integers()));
  }
  fail(call.flag("unsupported") ? ErrorCode::Unsupported : ErrorCode::Shape, "{}", message);
}

Value dtypeOf(Call& call) {
  return ops::scalar(static_cast<double>(dataTypeOf(call[0].dtype())), Dtype::Int64);
}

constexpr uint8_t kAny = Operator::kAny;

constexpr Operator kOperators[] = {
    {"DtypeOf", dtypeOf, 1, 1, "", 1, Operator::kNoGradient},
    {"Expm1", [](Call& call) { return ops::expm1(call[0]); }},
    {"Log1p", [](Call& call) { return ops::log1p(call[0]); }},
    {"Promote", promoteAll, 1, kAny, "floats:i numbers:I", kAny},
    {"Require", require, 2, kAny, "message:s! unsupported:i"},
    {"StopGradient", [](Call& call) { return ops::stopGradient(call[0]); }, 1, 1, "", 1,
     Operator::kNoGradient},
};

}  // namespace

Operators ownScriptOperators() { return kOperators; }

}  // namespace reflexarc::models
