// The public operators that work element by element.
#include <array>
#include <numbers>

#include "api/named/op_call.h"
#include "graph/ops/rules.h"

namespace reflexarc {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)
using Call = const OpCall&;

template <Value (*kFunction)(const Value&)>
Value unary(Call call) {
  return kFunction(call.x());
}

Value applyBinary(Call call, Value (*function)(const Operand&, const Operand&)) {
  const Values both = call.together();
  return function(both[0], both[1]);
}

template <Value (*kFunction)(const Operand&, const Operand&)>
Value binary(Call call) {
  return applyBinary(call, kFunction);
}

Value truncate(const Value& x) { return where(lt(x, 0.0), ops::ceil(x), ops::floor(x)); }
Value reciprocal(const Value& x) { return 1.0 / x; }
Value inverseRoot(const Value& x) { return 1.0 / ops::sqrt(x); }
Value tangent(const Value& x) { return ops::sin(x) / ops::cos(x); }
Value binaryLog(const Value& x) { return ops::log(x) * std::numbers::log2e; }
Value decimalLog(const Value& x) { return ops::log(x) * std::numbers::log10e; }
Value isFinite(const Value& x) { return logicalNot(logicalOr(isNan(x), isInf(x))); }
Value relu6(const Value& x) { return clamp(x, 0.0, 6.0); }

Value floorDivide(const Operand& a, const Operand& b) {
  const Value quotient = ops::round(truncDiv(ops::sub(a, ops::remainder(a, b)), b));
  // The remainder of a float by zero is NaN.
  return isFloat(quotient.dtype()) ? where(eq(b, 0.0), ops::div(a, b), quotient) : quotient;
}

/// True for -0 too.
Value hasMinus(const Value& x) { return lt(x + ops::div(1.0, x), 0.0); }

Value angle(const Operand& above, const Operand& along) {
  const Value y = asFloat(above.value);
  const Value x = asFloat(along.value);
  // The smaller over the larger, so that the gradient holds on the axes too.
  const Value isSteep = gt(ops::abs(y), ops::abs(x));
  const Value larger = where(isSteep, y, x);
  const Value smaller = where(isSteep, x, y);
  const Value turn = ops::atan(where(eq(ops::abs(smaller), INFINITY), ops::sign(x * y),
                                     smaller / where(eq(larger, 0.0), 1.0, larger)));
  const Value half = where(hasMinus(y), -std::numbers::pi, scalar(std::numbers::pi, turn.dtype()));
  return where(isSteep, half * 0.5 - turn, where(hasMinus(x), turn + half, turn));
}

Value clampBetween(Call call) {
  const Values all = call.together();
  const Value raised = all[1] ? atLeast(all[0], all[1]) : all[0];
  return all[2] ? atMost(raised, all[2]) : raised;
}

Value choose(Call call) {
  const Values options = call.together(1);
  return where(call.x(), options[0], options[1]);
}

constexpr std::array kOps = std::to_array<NamedOp>({
#define REFLEXARC_ROW(Name, name, form, slope) {#name, "x", unary<ops::name>},
    REFLEXARC_UNARY_OPERATIONS(REFLEXARC_ROW)
#undef REFLEXARC_ROW
    {"identity", "x", unary<identity>},
    {"stopGradient", "x", unary<stopGradient>},
    {"cast", "x dtype", [](Call c) { return cast(c.beside(0, Dtype::Float64), c["dtype"].asDtype()); }},
    {"trunc", "x", unary<truncate>},
    {"rsqrt", "x", unary<inverseRoot>},
    {"square", "x", unary<square>},
    {"reciprocal", "x", unary<reciprocal>},
    {"log2", "x", unary<binaryLog>},
    {"log10", "x", unary<decimalLog>},
    {"tan", "x", unary<tangent>},
    {"isnan", "x", unary<isNan>},
    {"isinf", "x", unary<isInf>},
    {"isfinite", "x", unary<isFinite>},
    {"logicalNot", "x", unary<logicalNot>},
    {"relu6", "x", unary<relu6>},
    {"logSigmoid", "x", unary<logSigmoid>},
    {"selu", "x", unary<selu>},
    {"softsign", "x", unary<softsign>},
    {"silu", "x", unary<silu>},
    {"mish", "x", unary<mish>},
    {"hardswish", "x", unary<hardSwish>},
    {"hardsigmoid", "x", [](Call c) { return hardSigmoid(c.x()); }},
    {"elu", "x alpha", [](Call c) { return elu(c.x(), c["alpha"].numberOr(1)); }},
    {"celu", "x alpha", [](Call c) { return celu(c.x(), c["alpha"].numberOr(1)); }},
    {"leakyRelu", "x negativeSlope", [](Call c) { return leakyRelu(c.x(), c["negativeSlope"].numberOr(0.01)); }},
    {"gelu", "x approximate",
     [](Call c) {
       const std::string form = c["approximate"].stringOr("none");
       if (form != "none" && form != "tanh") fail(ErrorCode::Structure, "approximate is 'none' or 'tanh', got \"{}\"", form);
       return gelu(c.x(), form == "tanh");
     }},
    {"add", "x x", binary<add>},
    {"sub", "x x", binary<sub>},
    {"mul", "x x", binary<mul>},
    {"div", "x x", binary<ops::div>},
    {"floorDivide", "x x", binary<floorDivide>},
    {"pow", "x x", binary<ops::pow>},
    {"maximum", "x x", binary<maximum>},
    {"minimum", "x x", binary<minimum>},
    {"fmod", "x x", binary<ops::fmod>},
    {"remainder", "x x", binary<ops::remainder>},
    {"atan2", "x x", binary<angle>},
    {"eq", "x x", binary<eq>},
    {"ne", "x x", binary<ne>},
    {"lt", "x x", binary<lt>},
    {"le", "x x", binary<le>},
    {"gt", "x x", binary<gt>},
    {"ge", "x x", binary<ge>},
    {"logicalAnd", "x x", binary<logicalAnd>},
    {"logicalOr", "x x", binary<logicalOr>},
    {"logicalXor", "x x", binary<logicalXor>},
    {"clamp", "x x? x?", clampBetween},
    {"where", "x x x", choose},
    {"maskedFill", "x x x", [](Call c) { return where(c.x(1), cast(c.beside(2, c.x().dtype()), c.x().dtype()), c.x()); }},
});

}  // namespace

std::span<const NamedOp> elementwiseOps() { return kOps; }

}  // namespace reflexarc
