#include <cfloat>
#include <cmath>
#include <numbers>

#include "io/json.h"
#include "models/torch/aten/table.h"

namespace reflexarc::torch {
namespace {

/// Those that the neutral model has too, under these names. The second list takes integers as floats.
constexpr const char* kExactNames = "abs absolute neg negative sign sgn floor ceil isnan isinf";
constexpr const char* kExactTypes[] = {"Abs",  "Abs",   "Neg",  "Neg",   "Sign",
                                       "Sign", "Floor", "Ceil", "IsNaN", "IsInf"};
constexpr const char* kAnalyticNames =
    "sqrt exp expm1 log log1p reciprocal erf sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh";
constexpr const char* kAnalyticTypes[] = {"Sqrt", "Exp",  "Expm1", "Log",   "Log1p", "Reciprocal", "Erf",
                                          "Sin",  "Cos",  "Tan",   "Asin",  "Acos",  "Atan",       "Sinh",
                                          "Cosh", "Tanh", "Asinh", "Acosh", "Atanh"};
constexpr const char* kComparisonNames = "eq ne lt le gt ge less less_equal greater greater_equal not_equal";
constexpr const char* kComparisonTypes[] = {"Equal",   "Equal",          "Less", "LessOrEqual",
                                            "Greater", "GreaterOrEqual", "Less", "LessOrEqual",
                                            "Greater", "GreaterOrEqual", "Equal"};

Term floats(const Call& call) { return asFloat(call.tensor(0)); }

Term binary(const Call& call, const char* type, bool asFloats = false) {
  const Terms& both = call.promoted({0, 1}, asFloats);
  return both[0].op(type, both[1]);
}

/// `x` times the argument at a place, which is 1 if it is left out.
Term scaledBy(const Call& call, size_t at, Term x) {
  const bool isOne = !call.has(at) || (call[at].isKnownNumber() && call[at].real == 1);
  return isOne ? x : x * call.tensorLike(at, x);
}

Value addOrSubtract(const Call& call) {
  const Terms& both = call.promoted({0, 1});
  if (call.name == "rsub") return both[1] - scaledBy(call, 2, both[0]);
  return both[0].op(call.name == "add" ? "Add" : "Sub", scaledBy(call, 2, both[1]));
}

Term truncated(Term x) { return x.op("Sign") * x.op("Abs").op("Floor"); }

Value divide(const Call& call) {
  const std::string_view rounding = call.name == "floor_divide" ? "floor" : call.text(2, "");
  const Terms& both = call.promoted({0, 1}, rounding.empty());
  if (rounding == "floor") return floorDivide(both[0], both[1]);
  return rounding.empty() ? both[0] / both[1] : truncated(both[0] / both[1]);
}

Value compare(const Call& call) {
  const Term result = binary(call, kComparisonTypes[indexOfWord(kComparisonNames, call.name)]);
  return call.name.starts_with('n') ? negate(result) : result;
}

Value logical(const Call& call) {
  Terms operands;
  for (size_t at = 0; at < call.count(); ++at) {
    operands.push_back(call.mask(at));
    if (call.name.starts_with("logical")) continue;
    call.tracer.supportOnly(call.tensor(at).isOf(Dtype::Bool), "bitwise operators on integers");
  }
  const auto isNamed = [&](const char* part) { return call.name.find(part) != std::string_view::npos; };
  if (operands.size() == 1) return operands[0].op("Not");
  return call.draft.op(isNamed("and") ? "And" : isNamed("xor") ? "Xor" : "Or", operands)[0];
}

Value clamp(const Call& call) {
  if (call.name == "clamp_max") return binary(call, "Min");
  if (!call.has(2)) return call.has(1) ? binary(call, "Max") : call.tensor(0);
  const Terms all = call.has(1) ? call.promoted({0, 1, 2}) : call.promoted({0, 2});
  return minimum(call.has(1) ? maximum(all[0], all[1]) : all[0], all.back());
}

Value arcTangent(const Call& call) {
  const Terms& both = call.promoted({0, 1}, true);
  const Term y = both[0];
  const Term x = both[1];
  const Term isOrigin = equal(x, 0).op("And", equal(y, 0));
  const Term angle = (y / where(isOrigin, 1, x)).op("Atan");
  // The reciprocal shows the sign of a zero.
  const auto isNegative = [](Term value) { return less(value + 1 / value, 0); };
  const Term half = where(isNegative(y), y.like(-std::numbers::pi), std::numbers::pi);
  return where(isNegative(x), angle + half, angle);
}

Value round(const Call& call) {
  const double scale = std::pow(10, call.knownReal(1, 0));
  return scale == 1 ? call.tensor(0).op("Round") : (call.tensor(0) * scale).op("Round") / scale;
}

Value nanToNum(const Call& call) {
  const Term x = call.tensor(0);
  const Term largest = where(x.isOf(Dtype::Float64), x.like(DBL_MAX), FLT_MAX);
  const Term high = call.has(2) ? call.tensorLike(2, x) : largest;
  const Term low = call.has(3) ? call.tensorLike(3, x) : largest.op("Neg");
  return where(x.op("IsNaN"), call.tensorLike(1, x, 0),
               where(x.op("IsInf"), where(less(x, 0), low, high), x));
}

Value choose(const Call& call) {
  if (call.count() == 1)
    return callOperator(call.tracer, "unbind", callOperator(call.tracer, "nonzero", call[0]),
                        Value::ofInteger(1));
  const Terms& both = call.promoted({1, 2});
  return where(call.mask(0), both[0], both[1]);
}

Value addProduct(const Call& call) {
  const Terms& all = call.promoted({0, 1, 2});
  return all[0] + scaledBy(call, 3, call.name == "addcmul" ? all[1] * all[2] : all[1] / all[2]);
}

Value floatRemainder(const Call& call) {
  const Terms& both = call.promoted({0, 1});
  return both[0].op("Mod", {both[1]}, {{"fmod", 1}});
}

constexpr AtenOperator kOperators[] = {
    {kExactNames, "self",
     [](const Call& call) -> Value {
       return call.tensor(0).op(kExactTypes[indexOfWord(kExactNames, call.name)]);
     }},
    {kAnalyticNames, "self",
     [](const Call& call) -> Value {
       return floats(call).op(kAnalyticTypes[indexOfWord(kAnalyticNames, call.name)]);
     }},
    {"rsqrt", "self", [](const Call& call) -> Value { return 1 / floats(call).op("Sqrt"); }},
    {"square", "self", [](const Call& call) -> Value { return call.tensor(0) * call.tensor(0); }},
    {"trunc fix", "self", [](const Call& call) -> Value { return truncated(call.tensor(0)); }},
    {"isfinite", "self", [](const Call& call) -> Value { return less(floats(call).op("Abs"), INFINITY); }},
    {"round", "self decimals", round},
    {"nan_to_num", "self nan posinf neginf", nanToNum},
    {"add sub subtract rsub", "self other alpha", addOrSubtract},
    {"mul multiply", "self other", [](const Call& call) -> Value { return binary(call, "Mul"); }},
    {"div divide true_divide floor_divide", "self other rounding_mode", divide},
    {"remainder", "self other", [](const Call& call) -> Value { return binary(call, "Mod"); }},
    {"fmod", "self other", floatRemainder},
    {"pow", "self exponent", [](const Call& call) -> Value { return binary(call, "Pow"); }},
    {"maximum", "self other", [](const Call& call) -> Value { return binary(call, "Max"); }},
    {"minimum", "self other", [](const Call& call) -> Value { return binary(call, "Min"); }},
    {"atan2", "self other", arcTangent},
    {kComparisonNames, "self other", compare},
    {"logical_and logical_or logical_xor logical_not bitwise_and bitwise_or bitwise_xor bitwise_not __and__ "
     "__or__ "
     "__xor__",
     "self other", logical},
    {"clamp clip clamp_min clamp_max", "self min max", clamp},
    {"where", "condition self other", choose},
    {"masked_fill", "self mask value",
     [](const Call& call) -> Value {
       return where(call.mask(1), call.tensorLike(2, call.tensor(0)), call.tensor(0));
     }},
    {"addcmul addcdiv", "self tensor1 tensor2 value", addProduct},
};

}  // namespace

AtenOperators elementwiseOperators() { return kOperators; }

}  // namespace reflexarc::torch
