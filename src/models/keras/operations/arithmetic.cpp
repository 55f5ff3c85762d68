#include <algorithm>
#include <cmath>
#include <numbers>

#include "io/scanning.h"
#include "models/keras/layers/activations.h"
#include "models/keras/layers/parts.h"
#include "models/keras/operations/operands.h"

namespace reflexarc::keras {
namespace {

/// How an operator's dtypes relate to those of the operation's arguments.
enum class Typing : uint8_t { Same, ToFloat, GivesBool, OnBool };

/// An operation that is one operator.
struct Direct {
  const char* kinds;
  const char* type;
  Typing typing = Typing::Same;
};

constexpr Direct kUnary[] = {
    {"abs absolute", "Abs"},
    {"neg negative", "Neg"},
    {"sign", "Sign"},
    {"ceil", "Ceil", Typing::ToFloat},
    {"floor", "Floor", Typing::ToFloat},
    {"exp", "Exp", Typing::ToFloat},
    {"log", "Log", Typing::ToFloat},
    {"sqrt", "Sqrt", Typing::ToFloat},
    {"reciprocal", "Reciprocal", Typing::ToFloat},
    {"erf", "Erf", Typing::ToFloat},
    {"sin", "Sin", Typing::ToFloat},
    {"cos", "Cos", Typing::ToFloat},
    {"tan", "Tan", Typing::ToFloat},
    {"sinh", "Sinh", Typing::ToFloat},
    {"cosh", "Cosh", Typing::ToFloat},
    {"asin arcsin", "Asin", Typing::ToFloat},
    {"acos arccos", "Acos", Typing::ToFloat},
    {"atan arctan", "Atan", Typing::ToFloat},
    {"asinh arcsinh", "Asinh", Typing::ToFloat},
    {"acosh arccosh", "Acosh", Typing::ToFloat},
    {"atanh arctanh", "Atanh", Typing::ToFloat},
    {"is_nan isnan", "IsNaN", Typing::GivesBool},
    {"is_inf isinf", "IsInf", Typing::GivesBool},
    {"logical_not", "Not", Typing::OnBool},
};

constexpr Direct kBinary[] = {
    {"add add_v2 bias_add", "Add"},
    {"sub subtract", "Sub"},
    {"mul multiply", "Mul"},
    {"divide real_div realdiv true_divide truediv", "Div", Typing::ToFloat},
    {"pow power", "Pow"},
    {"maximum", "Max"},
    {"minimum", "Min"},
    {"floor_mod floormod mod", "Mod"},
    {"eq equal", "Equal", Typing::GivesBool},
    {"greater", "Greater", Typing::GivesBool},
    {"greater_equal", "GreaterOrEqual", Typing::GivesBool},
    {"less", "Less", Typing::GivesBool},
    {"less_equal", "LessOrEqual", Typing::GivesBool},
    {"logical_and", "And", Typing::OnBool},
    {"logical_or", "Or", Typing::OnBool},
    {"logical_xor", "Xor", Typing::OnBool},
};

constexpr Direct kReductions[] = {
    {"reduce_sum sum", "ReduceSum"},
    {"reduce_prod prod", "ReduceProd"},
    {"reduce_max max amax", "ReduceMax"},
    {"reduce_min min amin", "ReduceMin"},
    {"reduce_mean mean", "ReduceMean", Typing::ToFloat},
    {"reduce_logsumexp logsumexp", "ReduceLogSumExp", Typing::ToFloat},
};

const Direct* findDirect(std::span<const Direct> table, std::string_view kind) {
  const auto found = std::find_if(table.begin(), table.end(),
                                  [&](const Direct& row) { return indexOfWord(row.kinds, kind) >= 0; });
  return found != table.end() ? &*found : nullptr;
}

Value typed(const Call& call, const Value& x, Typing typing) {
  if (typing == Typing::OnBool) return call.cast(x, Dtype::Bool);
  return typing == Typing::ToFloat && !isFloat(x.dtype) ? call.cast(x, Dtype::Float32) : x;
}

Value floatOperand(const Call& call) { return typed(call, firstOperand(call), Typing::ToFloat); }

Values twoOperands(const Call& call) {
  return commonOperands(call, {call.argument(0, "x x1 a"), call.argument(1, "y x2 b other bias")});
}

Value apply(const Call& call, const Direct& rule, const Values& operands) {
  Value y = typed(call, operands[0], rule.typing);
  Refs inputs = {y.ref};
  for (size_t at = 1; at < operands.size(); ++at) {
    inputs.push_back(typed(call, operands[at], rule.typing).ref);
    y.rank = std::max(y.rank, operands[at].rank);
  }
  return {call.b.op(rule.type, inputs), rule.typing == Typing::GivesBool ? Dtype::Bool : y.dtype, y.rank};
}

Value binary(const Call& call, const char* type, Typing typing = Typing::Same) {
  return apply(call, {"", type, typing}, twoOperands(call));
}

Value then(const Call& call, const Value& x, const char* type) { return x.with(call.b.op(type, {x.ref})); }

Value then(const Call& call, const Value& x, const char* type, double number) {
  return x.with(call.b.op(type, {x.ref, call.b.scalar(number, x.dtype)}));
}

Value squared(const Call& call, const Value& x) { return x.with(call.b.op("Mul", {x.ref, x.ref})); }

struct Reduction {
  Dims axes;
  bool keepsAxes;

  Reduction(const Call& call, const Value& x, size_t axisPosition = 1)
      : axes(x.axes(settingOf(call, axisPosition, "axis"))),
        keepsAxes(settingOf(call, kByName, "keepdims keep_dims").boolOr(false)) {}

  Value result(const Value& x, Ref y) const {
    return x.with(y, keepsAxes ? x.rank : x.rank - std::ssize(axes));
  }
  Value operator()(const Call& call, const char* type, const Value& x) const {
    return result(x, reduce(call.b, type, x.ref, axes, keepsAxes));
  }
};

Value variance(Call& call) {
  const Value x = floatOperand(call);
  const Reduction over(call, x);
  const Value centred =
      x.with(call.b.op("Sub", {x.ref, reduce(call.b, "ReduceMean", x.ref, over.axes, true)}));
  return over(call, "ReduceMean", squared(call, centred));
}

Value any(const Call& call, const Value& x) {
  const Reduction over(call, x);
  return over.result(x, anyAlong(call.b, x.ref, over.axes, over.keepsAxes));
}

Value boolOperand(const Call& call) { return call.cast(firstOperand(call), Dtype::Bool); }

Value norm(Call& call) {
  const Value x = floatOperand(call);
  const Reduction over(call, x, kByName);
  const Json order = settingOf(call, kByName, "ord");
  const double power = order.is(Json::Kind::Number) ? order.asNumber() : 2;
  const bool isNamedOtherwise =
      order.is(Json::Kind::String) && indexOfWord("euclidean fro", order.asString()) < 0;
  const bool isOfMatrix = order.is(Json::Kind::Number) && over.axes.size() > 1;
  if (isNamedOtherwise || isOfMatrix || (power != 1 && power != 2)) call.refuse("of this order");
  return over(call, power == 1 ? "ReduceL1" : "ReduceL2", x);
}

Value normalize(Call& call) {
  const Value x = floatOperand(call);
  if (settingOf(call, kByName, "order").integerOr(2) != 2) call.refuse("of this order");
  const bool boundsSquare = call.kind == "l2_normalize";
  const double least = settingOf(call, kByName, "epsilon").numberOr(boundsSquare ? 1e-12 : kFuzz);
  return x.with(
      unitLength(call.b, x, x.axes(settingOf(call, 1, "axis dim")), boundsSquare ? least : least * least));
}

/// TensorFlow's default is the first axis and int64; that of Keras 3 is all axes and int32.
Value findExtreme(Call& call) {
  const bool isKeras3 = call.dialect() == Dialect::Keras3;
  Value x = firstOperand(call);
  const Json axis = settingOf(call, 1, "axis dimension");
  const bool keepsAxis = settingOf(call, kByName, "keepdims").boolOr(false);
  if (axis.isNull() && isKeras3) x = x.with(reshape(call.b, x.ref, {-1}), 1);
  const Ref index = call.b.op(call.kind.ends_with("max") ? "ArgMax" : "ArgMin", {x.ref},
                              {{"axis", axis.integerOr(0)}, {"keepdims", keepsAxis}});
  const Json wanted = settingOf(call, kByName, "output_type");
  return call.cast({index, Dtype::Int64, keepsAxis ? x.rank : x.rank - 1}, !wanted.isNull()
                                                                               ? dtypeNamed(wanted)
                                                                           : isKeras3 ? Dtype::Int32
                                                                                      : Dtype::Int64);
}

Value cumulativeSum(Call& call) {
  Value x = firstOperand(call);
  const Json axis = settingOf(call, 1, "axis");
  if (axis.isNull() && call.dialect() == Dialect::Keras3) x = x.with(reshape(call.b, x.ref, {-1}), 1);
  const auto flag = [&](const char* name) {
    return models::Attribute(name, settingOf(call, kByName, name).boolOr(false));
  };
  return x.with(
      call.b.op("CumSum", {x.ref, call.b.integer(axis.integerOr(0))}, {flag("exclusive"), flag("reverse")}));
}

Value clipBetween(Call& call) {
  Value x = firstOperand(call);
  const Argument low = call.argument(1, "x_min clip_value_min");
  const Argument high = call.argument(2, "x_max clip_value_max");
  if (isFloat(x.dtype) && low.literal.is(Json::Kind::Number) && high.literal.is(Json::Kind::Number)) {
    return x.with(clip(call.b, x.ref, low.literal.asNumber(), high.literal.asNumber()));
  }
  if (low.isGiven()) x = apply(call, {"", "Max"}, commonOperands(call, {{.value = x}, low}));
  return high.isGiven() ? apply(call, {"", "Min"}, commonOperands(call, {{.value = x}, high})) : x;
}

Value where(Call& call) {
  Values operands = commonOperands(call, {call.argument(1, "x1 x"), call.argument(2, "x2 y")});
  const Value condition = call.cast(operandOf(call, call.argument(0, "condition")), Dtype::Bool);
  return operands[0].with(call.b.op("Where", {condition.ref, operands[0].ref, operands[1].ref}),
                          std::max({condition.rank, operands[0].rank, operands[1].rank}));
}

Value floorDivide(Call& call) {
  const Values operands = twoOperands(call);
  if (isFloat(operands[0].dtype)) return then(call, apply(call, {"", "Div"}, operands), "Floor");
  const Value whole = apply(call, {"", "Sub"}, {operands[0], apply(call, {"", "Mod"}, operands)});
  return apply(call, {"", "Div"}, {whole, operands[1]});
}

Value divideUnlessZero(Call& call) {
  ModelBuilder& b = call.b;
  const Values operands = twoOperands(call);
  const Value quotient = apply(call, {"", "Div", Typing::ToFloat}, operands);
  return quotient.with(
      b.op("Where", {cast(b, operands[1].ref, Dtype::Bool), quotient.ref, b.scalar(0, quotient.dtype)}));
}

Value matmul(Call& call) {
  Values operands = twoOperands(call);
  const char* flags[] = {"transpose_a adjoint_a adj_x", "transpose_b adjoint_b adj_y"};
  for (size_t at = 0; at < 2; ++at) {
    const auto isSet = [&](const Argument& named) {
      return indexOfWord(flags[at], named.key) >= 0 && named.literal.boolOr(false);
    };
    const Vector<Argument>& named = call.arguments().named;
    if (std::any_of(named.begin(), named.end(), isSet))
      operands[at].ref = swapAxes(call.b, operands[at], -1, -2);
  }
  if (call.kind == "dot" && operands[1].rank > 2) call.refuse("with a second operand of over two axes");
  Value y = apply(call, {"", "MatMul"}, operands);
  if (operands[0].rank == 1 || operands[1].rank == 1) --y.rank;
  return y;
}

Value einsum(Call& call) {
  Vector<Argument> arguments = call.arguments().positional;
  const std::string equation = textOf(settingOf(call, kByName, "subscripts equation"));
  if (equation.empty()) call.refuse("whose operands Keras 2 did not save");
  if (arguments.size() == 1 && !arguments[0].value) arguments = Vector(arguments[0].items);
  const Values operands = commonOperands(call, arguments);
  Refs inputs;
  Dims ranks;
  for (const Value& x : operands) {
    inputs.push_back(x.ref);
    ranks.push_back(x.rank);
  }
  return operands[0].with(call.b.op("Einsum", inputs, {{"equation", equation}}), einsumRank(equation, ranks));
}

Value roundTo(Call& call) {
  const double scale = std::pow(10.0, settingOf(call, kByName, "decimals").numberOr(0));
  const Value x = floatOperand(call);
  return scale == 1 ? then(call, x, "Round")
                    : then(call, then(call, then(call, x, "Mul", scale), "Round"), "Div", scale);
}

Value withAlpha(Call& call, const char* type, double fallback) {
  const Value x = floatOperand(call);
  return x.with(
      call.b.op(type, {x.ref}, {{"alpha", settingOf(call, 1, "alpha negative_slope").numberOr(fallback)}}));
}

Value relu(Call& call) {
  const Value x = floatOperand(call);
  const auto number = [&](const char* names) { return settingOf(call, kByName, names).numberOr(0); };
  return x.with(generalRelu(call.b, x.ref, number("negative_slope alpha"),
                            settingOf(call, kByName, "max_value"), number("threshold")));
}

Value softmax(Call& call) {
  const Value x = floatOperand(call);
  const Json axis = settingOf(call, 1, "axis");
  const Dims axes = x.axes(axis.isNull() && call.dialect() != Dialect::Keras3 ? Json(-1) : axis);
  if (call.kind == "softmax") return x.with(softmaxOver(call.b, x.ref, axes));
  return x.with(call.b.op("Sub", {x.ref, reduce(call.b, "ReduceLogSumExp", x.ref, axes, true)}));
}

Value activation(Call& call) {
  const bool isApproximate = call.kind == "gelu" && settingOf(call, 1, "approximate").boolOr(false);
  return *applyFunction(call, isApproximate ? "gelu_new" : call.kind, floatOperand(call));
}

/// Whatever one of the tables above has.
Value direct(Call& call) {
  if (const Direct* rule = findDirect(kUnary, call.kind)) return apply(call, *rule, {firstOperand(call)});
  if (const Direct* rule = findDirect(kBinary, call.kind)) return apply(call, *rule, twoOperands(call));
  const Direct* rule = findDirect(kReductions, call.kind);
  if (rule == nullptr) fail(ErrorCode::Unsupported, "operation {}", call.kind);
  if (!call["initial"].isNull()) call.refuse("with an initial value");
  const Value given = firstOperand(call);
  const Value x =
      typed(call, call.cast(given, given.dtype == Dtype::Bool ? Dtype::Int32 : given.dtype), rule->typing);
  return Reduction(call, x)(call, rule->type, x);
}

constexpr LayerRule kOperations[] = {
    {"square", [](Call& call) { return squared(call, firstOperand(call)); }},
    {"rsqrt", [](Call& call) { return then(call, then(call, floatOperand(call), "Sqrt"), "Reciprocal"); }},
    {"expm1", [](Call& call) { return then(call, then(call, floatOperand(call), "Exp"), "Sub", 1); }},
    {"log1p", [](Call& call) { return then(call, then(call, floatOperand(call), "Add", 1), "Log"); }},
    {"log2",
     [](Call& call) { return then(call, then(call, floatOperand(call), "Log"), "Div", std::numbers::ln2); }},
    {"log10",
     [](Call& call) { return then(call, then(call, floatOperand(call), "Log"), "Div", std::numbers::ln10); }},
    {"round", roundTo},
    {"ne not_equal", [](Call& call) { return then(call, binary(call, "Equal", Typing::GivesBool), "Not"); }},
    {"squared_difference", [](Call& call) { return squared(call, binary(call, "Sub")); }},
    {"floor_div floor_divide floordiv", floorDivide},
    {"div_no_nan divide_no_nan", divideUnlessZero},
    {"add_n",
     [](Call& call) {
       return apply(call, {"", "Sum"}, commonOperands(call, call.argument(0, "inputs").items));
     }},
    {"clip clip_by_value", clipBetween},
    {"where select_v2", where},
    {"batch_mat_mul_v2 dot mat_mul matmul", matmul},
    {"einsum", einsum},
    {"reduce_variance var", variance},
    {"reduce_std std", [](Call& call) { return then(call, variance(call), "Sqrt"); }},
    {"any reduce_any", [](Call& call) { return any(call, boolOperand(call)); }},
    {"all reduce_all",
     [](Call& call) { return then(call, any(call, then(call, boolOperand(call), "Not")), "Not"); }},
    {"norm", norm},
    {"l2_normalize normalize", normalize},
    {"arg_max arg_min argmax argmin", findExtreme},
    {"cumsum", cumulativeSum},
    {"re_lu relu", relu},
    {"leaky_relu", [](Call& call) { return withAlpha(call, "LeakyRelu", 0.2); }},
    {"elu", [](Call& call) { return withAlpha(call, "Elu", 1); }},
    {"celu", [](Call& call) { return withAlpha(call, "Celu", 1); }},
    {"log_softmax softmax", softmax},
    {"gelu hard_sigmoid hard_silu hard_tanh log_sigmoid mish relu6 selu sigmoid silu softplus softsign "
     "sparse_plus "
     "sparse_sigmoid swish tanh tanh_shrink",
     activation},
    {"*", direct},
};

}  // namespace

LayerRules arithmeticOperations() { return kOperations; }

}  // namespace reflexarc::keras
