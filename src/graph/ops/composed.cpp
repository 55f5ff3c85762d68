// Elementwise operators that are composed from others.
#include <cmath>
#include <numbers>

#include "graph/ops/rules.h"

namespace reflexarc::ops {

Value elu(const Value& x, double alpha) { return applyOne(prim::kElu, promoted(asFloat(x), alpha)); }

Value square(const Value& x) { return x * x; }
Value isNan(const Value& x) { return ne(x, x); }
Value isInf(const Value& x) { return eq(abs(asFloat(x)), INFINITY); }
Value logicalNot(const Value& x) { return eq(x, scalar(0, x.dtype())); }

Value celu(const Value& x, double alpha) {
  if (alpha > 0) return elu(x / alpha) * alpha;
  return where(gt(x, 0.0), x, expm1(minimum(x, 0.0) / alpha) * alpha);
}
Value selu(const Value& x) { return elu(x, 1.6732632423543772) * 1.0507009873554805; }
Value leakyRelu(const Value& x, const Operand& slope) { return where(gt(x, 0.0), x, mul(x, slope)); }
Value softsign(const Value& x) { return x / (abs(x) + 1.0); }
Value logSigmoid(const Value& x) { return -softplus(-x); }
Value silu(const Value& x) { return x * sigmoid(x); }
Value mish(const Value& x) { return x * tanh(softplus(x)); }
Value hardSigmoid(const Value& x, double slope, double offset) {
  return clamp(asFloat(x) * slope + offset, 0.0, 1.0);
}
Value hardSwish(const Value& x) { return x * hardSigmoid(x); }

Value gelu(const Value& x, bool tanhApproximation) {
  constexpr double kScale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const Value curve =
      tanhApproximation ? tanh((x + x * x * x * 0.044715) * kScale) : erf(x * (std::numbers::sqrt2 / 2));
  return x * 0.5 * (curve + 1.0);
}

}  // namespace reflexarc::ops
