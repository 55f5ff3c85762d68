#include <cfloat>
#include <cmath>

#include "models/lowering/lowering.h"

namespace reflexarc::models {
namespace {

using ops::Operand;

template <Value (*kFunction)(const Value&)>
Value unary(Call& call) {
  return kFunction(call[0]);
}

/// Folds any count of inputs from the left.
Value combine(Call& call, Value (*function)(const Operand&, const Operand&)) {
  Value result = call[0];
  for (size_t at = 1; call.has(at); ++at) result = function(result, call[at]);
  return result;
}

template <Value (*kFunction)(const Operand&, const Operand&)>
Value binary(Call& call) {
  return combine(call, kFunction);
}

/// 16-bit integers are held in int32, so a cast to them wraps by arithmetic.
Value lowerCast(Call& call) {
  Value held = ops::cast(call[0], call.dtype("to", Dtype::Float32));
  const DataType type = toDataType(call.integer("to"));
  if (type != DataType::Int16 && type != DataType::Uint16) return held;
  const double lowest = type == DataType::Int16 ? INT16_MIN : 0;
  return ops::remainder(held - lowest, UINT16_MAX + 1.0) + lowest;
}

Value clip(Call& call) {
  if (call.has(1) && call.has(2)) return ops::minimum(ops::maximum(call[0], call.scalar(1)), call.scalar(2));
  if (call.has(1)) return ops::maximum(call[0], call.scalar(1));
  return call.has(2) ? ops::minimum(call[0], call.scalar(2)) : call[0];
}

Value clipByAttributes(Call& call) {
  return ops::minimum(ops::maximum(call[0], call.real("min", -FLT_MAX)), call.real("max", FLT_MAX));
}

Value isInf(Call& call) {
  const bool positive = call.flag("detect_positive", true);
  const bool negative = call.flag("detect_negative", true);
  if (positive && negative) return ops::isInf(call[0]);
  return ops::eq(call[0], positive ? INFINITY : negative ? -INFINITY : NAN);
}

/// The result has the dtype of the base.
Value power(Call& call) {
  const Dtype dtype = call[0].dtype();
  const Dtype working = !isFloat(dtype) && isFloat(call[1].dtype()) ? Dtype::Float64 : dtype;
  return ops::cast(ops::pow(ops::cast(call[0], working), ops::cast(call[1], working)), dtype);
}

Value selu(Call& call) {
  return ops::elu(call[0], call.real("alpha", 1.67326319217681884765625)) *
         call.real("gamma", 1.05070102214813232421875);
}

Value shrink(Call& call) {
  const Value& x = call[0];
  return ops::where(ops::gt(ops::abs(x), call.real("lambd", 0.5)), x - ops::sign(x) * call.real("bias", 0),
                    0.0);
}

Value swish(Call& call) {
  const double alpha = call.real("alpha", 1);
  return alpha == 1 ? ops::silu(call[0]) : call[0] * ops::sigmoid(call[0] * alpha);
}

Value tan(const Value& x) { return ops::sin(x) / ops::cos(x); }
Value sinh(const Value& x) { return (ops::expm1(x) - ops::expm1(-x)) * 0.5; }
Value cosh(const Value& x) { return (ops::exp(x) + ops::exp(-x)) * 0.5; }
Value asin(const Value& x) { return ops::atan(x / (ops::sqrt((1.0 - x) * (1.0 + x)) + 1.0)) * 2.0; }
Value acos(const Value& x) { return ops::atan(ops::sqrt((1.0 - x) / (1.0 + x))) * 2.0; }
Value atanh(const Value& x) { return (ops::log1p(x) - ops::log1p(-x)) * 0.5; }

// In float64, so that the square of a float32 cannot overflow.
Value asinh(const Value& narrow) {
  const Value sign =
      ops::cast(ops::where(ops::lt(narrow, 0.0), ops::fullLike(narrow, -1), 1.0), Dtype::Float64);
  const Value x = ops::cast(narrow, Dtype::Float64) * sign;
  return ops::cast(ops::log1p(x + x * x / (ops::sqrt(x * x + 1.0) + 1.0)) * sign, narrow.dtype());
}

Value acosh(const Value& narrow) {
  const Value x = ops::cast(narrow, Dtype::Float64);
  return ops::cast(ops::log(x + ops::sqrt(x * x - 1.0)), narrow.dtype());
}

constexpr uint8_t kAny = Operator::kAny;
constexpr uint8_t kNoGradient = Operator::kNoGradient;

// `saturate` and `round_mode` concern only casts to 8-bit floats, which are refused.
constexpr Operator kOperators[] = {
    {"Abs", unary<ops::abs>},
    {"Acos", unary<acos>},
    {"Acosh", unary<acosh>},
    {"Add", binary<ops::add>, 2, 2},
    {"And", binary<ops::logicalAnd>, 2, 2},
    {"Asin", unary<asin>},
    {"Asinh", unary<asinh>},
    {"Atan", unary<ops::atan>},
    {"Atanh", unary<atanh>},
    {"Cast", lowerCast, 1, 1, "to:d! saturate:i round_mode:s"},
    {"CastLike", [](Call& call) { return ops::cast(call[0], call[1].dtype()); }, 2, 2,
     "saturate:i round_mode:s"},
    {"Ceil", unary<ops::ceil>},
    {"Celu", [](Call& call) { return ops::celu(call[0], call.real("alpha", 1)); }, 1, 1, "alpha:f"},
    {"Clip", clipByAttributes, 1, 1, "min:f max:f"},
    {"Clip", clip, 1, 3, "", 1, 0, 11},
    {"Cos", unary<ops::cos>},
    {"Cosh", unary<cosh>},
    {"Div", [](Call& call) { return combine(call, isFloat(call[0].dtype()) ? ops::div : ops::truncDiv); }, 2,
     2},
    {"Elu", [](Call& call) { return ops::elu(call[0], call.real("alpha", 1)); }, 1, 1, "alpha:f"},
    {"Equal", binary<ops::eq>, 2, 2, "", 1, kNoGradient},
    {"Erf", [](Call& call) { return ops::cast(ops::erf(call[0]), call[0].dtype()); }},
    {"Exp", unary<ops::exp>},
    {"Floor", unary<ops::floor>},
    {"Gelu", [](Call& call) { return ops::gelu(call[0], call.flag("approximate")); }, 1, 1,
     "approximate:none|tanh"},
    {"Greater", binary<ops::gt>, 2, 2, "", 1, kNoGradient},
    {"GreaterOrEqual", binary<ops::ge>, 2, 2, "", 1, kNoGradient},
    {"HardSigmoid",
     [](Call& call) { return ops::hardSigmoid(call[0], call.real("alpha", 0.2F), call.real("beta", 0.5)); },
     1, 1, "alpha:f beta:f"},
    {"HardSwish", unary<ops::hardSwish>},
    {"IsInf", isInf, 1, 1, "detect_negative:i detect_positive:i", 1, kNoGradient},
    {"IsNaN", unary<ops::isNan>, 1, 1, "", 1, kNoGradient},
    {"LeakyRelu", [](Call& call) { return ops::leakyRelu(call[0], call.real("alpha", 0.01F)); }, 1, 1,
     "alpha:f"},
    {"Less", binary<ops::lt>, 2, 2, "", 1, kNoGradient},
    {"LessOrEqual", binary<ops::le>, 2, 2, "", 1, kNoGradient},
    {"Log", unary<ops::log>},
    {"Max", binary<ops::maximum>, 1, kAny},
    {"Mean", [](Call& call) { return combine(call, ops::add) / static_cast<double>(call.inputs().size()); },
     1, kAny},
    {"Min", binary<ops::minimum>, 1, kAny},
    {"Mish", unary<ops::mish>},
    {"Mod", [](Call& call) { return combine(call, call.flag("fmod") ? ops::fmod : ops::remainder); }, 2, 2,
     "fmod:i"},
    {"Mul", binary<ops::mul>, 2, 2},
    {"Neg", unary<ops::neg>},
    {"Not", unary<ops::logicalNot>},
    {"Or", binary<ops::logicalOr>, 2, 2},
    {"PRelu", [](Call& call) { return ops::leakyRelu(call[0], call[1]); }, 2, 2},
    {"Pow", power, 2, 2},
    {"Reciprocal", [](Call& call) { return 1.0 / call[0]; }},
    {"Relu", unary<ops::relu>},
    {"Round", unary<ops::round>},
    {"Selu", selu, 1, 1, "alpha:f gamma:f"},
    {"Shrink", shrink, 1, 1, "bias:f lambd:f"},
    {"Sigmoid", unary<ops::sigmoid>},
    {"Sign", unary<ops::sign>},
    {"Sin", unary<ops::sin>},
    {"Sinh", unary<sinh>},
    {"Softplus", unary<ops::softplus>},
    {"Softsign", unary<ops::softsign>},
    {"Sqrt", unary<ops::sqrt>},
    {"Sub", binary<ops::sub>, 2, 2},
    {"Sum", binary<ops::add>, 1, kAny},
    {"Swish", swish, 1, 1, "alpha:f"},
    {"Tan", unary<tan>},
    {"Tanh", unary<ops::tanh>},
    {"ThresholdedRelu",
     [](Call& call) { return ops::where(ops::le(call[0], call.real("alpha", 1)), 0.0, call[0]); }, 1, 1,
     "alpha:f"},
    {"Where", [](Call& call) { return ops::where(call[0], call[1], call[2]); }, 3, 3},
    {"Xor", binary<ops::logicalXor>, 2, 2},
};

}  // namespace

Operators elementwiseOperators() { return kOperators; }

}  // namespace reflexarc::models
