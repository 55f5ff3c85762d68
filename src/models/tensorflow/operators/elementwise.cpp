#include <cmath>

#include "core/error.h"
#include "models/tensorflow/operators.h"

namespace reflexarc::tensorflow {
namespace {

using Kind = Item::Kind;

/// The neutral model's operator of the same name.
Item unary(Call& call) { return op(call.node.op, {call[0]}); }
Item binary(Call& call) { return op(call.node.op, {call[0], call[1]}); }

bool takesComplex(const Call& call) { return call.item(0).is(Kind::Complex); }

Item sum(Call& call) {
  const Terms terms = call.terms();
  return op("Sum", Operands(terms.begin(), terms.end()));
}

Item biasAdd(Call& call) {
  if (!call.node.text("data_format").starts_with("NC")) return call[0] + call[1];
  return call[0] + alignFront(call[1].unsqueeze(0), call[0]);
}

Item cast(Call& call) {
  const Dtype dtype = call.dtype("DstT");
  const Term real = (takesComplex(call) ? call.item(0).value : call[0]).cast(dtype);
  if (!isComplex(call.node.integer("DstT"))) return real;
  return Item::complex(
      real, takesComplex(call) ? call.item(0).imaginary.cast(dtype) : filled(real.shape(), 0, real));
}

Item floorDiv(Call& call) {
  if (isFloat(call.dtype("T"))) return op("Floor", {call[0] / call[1]});
  return (call[0] - op("Mod", {call[0], call[1]})) / call[1];
}

Item truncateDiv(Call& call) {
  const Term quotient = call[0] / call[1];
  if (!isFloat(call.dtype("T"))) return quotient;
  return where(less(quotient, 0.0), op("Ceil", {quotient}), op("Floor", {quotient}));
}

/// Zero where `guard` is. The operand that would do harm there is replaced first, for the gradient's sake.
Term unlessZero(const Term& guard, const Term& operand, const std::function<Term(const Term&)>& compute) {
  const Term isZero = equal(guard, 0.0);
  return where(isZero, 0.0, compute(where(isZero, 1.0, operand)));
}

Item timesLog(Call& call) {
  return unlessZero(call[0], call[1], [&](const Term& y) {
    return call[0] * (op(call.node.op == "Xlogy" ? "Log" : "Log1p", {y}));
  });
}

Item bucketize(Call& call) {
  const Vector<double>& boundaries = call.node["boundaries"].reals;
  const Term edges = call.term(
      call.builder.constant(Tensor::fromReals(Dtype::Float64, {std::ssize(boundaries)}, boundaries)));
  const Term isPast = op("GreaterOrEqual", {call[0].cast(Dtype::Float64).unsqueeze(-1), edges});
  return reduce("ReduceSum", isPast.cast(Dtype::Int32), Dims{-1});
}

/// The range is moved so that zero is one of the steps.
Item fakeQuantize(Call& call) {
  const auto bound = [&](size_t input, const char* name, double fallback) {
    return call.has(input) ? call[input] : call.term(call.builder.scalar(call.node.real(name, fallback)));
  };
  const Term low = bound(1, "min", -6);
  const double first = call.node.flag("narrow_range") ? 1 : 0;
  const double last = std::exp2(static_cast<double>(call.node.integer("num_bits", 8))) - 1;
  const Term step = (bound(2, "max", 6) - low) / (last - first);
  const Term zero = op("Floor", {clip(first - low / step, first, last) + 0.5});
  const Term start = (first - zero) * step;
  const Term steps = (clip(call[0], start, (last - zero) * step) - start) * (1.0 / step);
  return where(equal(step, 0.0), 0.0, op("Floor", {steps + 0.5}) * step + start);
}

Item like(Call& call) {
  const Item& x = call.item(0);
  if (!takesComplex(call)) return filled(call[0].shape(), call.node.op == "OnesLike" ? 1 : 0, call[0]);
  const Term zeros = filled(x.value.shape(), 0, x.value);
  return Item::complex(call.node.op == "OnesLike" ? zeros + 1.0 : zeros, zeros);
}

constexpr bool kLinear = true;

constexpr Operator kOperators[] = {
    {"Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Elu Erf Expm1 Floor IsInf Log Log1p  LogSoftmax "
     "Reciprocal Relu "
     "Round "
     "Selu Sigmoid Sign Sin Sinh Softmax Softplus Softsign Sqrt Tan Tanh",
     unary},
    {"Equal Greater Less Pow", binary},
    {"Add AddV2", [](Call& call) -> Item { return call[0] + call[1]; }, kLinear},
    {"AddN", sum, kLinear},
    {"Atan2", [](Call& call) -> Item { return atan2(call[0], call[1]); }},
    {"BiasAdd BiasAddV1", biasAdd},
    {"Bucketize", bucketize},
    {"Cast", cast},
    {"ClipByValue",
     [](Call& call) -> Item {
       return op("Max", {op("Min", {call[0], call[2]}), call[1]});
     }},
    {"Div RealDiv",
     [](Call& call) -> Item { return takesComplex(call) ? complexArithmetic(call) : call[0] / call[1]; }},
    {"DivNoNan",
     [](Call& call) -> Item {
       return unlessZero(call[1], call[1], [&](const Term& y) { return call[0] / y; });
     }},
    {"Erfc", [](Call& call) -> Item { return 1.0 - op("Erf", {call[0]}); }},
    {"Exp", [](Call& call) { return takesComplex(call) ? complexArithmetic(call) : unary(call); }},

    {"FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel", fakeQuantize},
    {"FloorDiv", floorDiv},
    {"FloorMod",
     [](Call& call) -> Item {
       return op("Mod", {call[0], call[1]});
     }},
    {"GreaterEqual",
     [](Call& call) -> Item {
       return op("GreaterOrEqual", {call[0], call[1]});
     }},
    {"Inv", [](Call& call) -> Item { return 1.0 / call[0]; }},
    {"IsFinite", [](Call& call) -> Item { return less(op("Abs", {call[0]}), INFINITY); }},
    {"IsNan", [](Call& call) -> Item { return op("IsNaN", {call[0]}); }},
    {"LeakyRelu",
     [](Call& call) -> Item {
       return op("LeakyRelu", {call[0]}, {{"alpha", call.node.real("alpha", 0.2F)}});
     }},
    {"LessEqual",
     [](Call& call) -> Item {
       return op("LessOrEqual", {call[0], call[1]});
     }},

    {"LogicalAnd",
     [](Call& call) -> Item {
       return op("And", {call[0], call[1]});
     }},
    {"LogicalNot", [](Call& call) -> Item { return op("Not", {call[0]}); }},
    {"LogicalOr",
     [](Call& call) -> Item {
       return op("Or", {call[0], call[1]});
     }},
    {"Maximum",
     [](Call& call) -> Item {
       return op("Max", {call[0], call[1]});
     }},
    {"Minimum",
     [](Call& call) -> Item {
       return op("Min", {call[0], call[1]});
     }},
    {"Mod TruncateMod",
     [](Call& call) -> Item {
       return op("Mod", {call[0], call[1]}, {{"fmod", 1}});
     }},
    {"Mul", [](Call& call) { return takesComplex(call) ? complexArithmetic(call) : binary(call); }},
    {"MulNoNan",
     [](Call& call) -> Item {
       return unlessZero(call[1], call[0], [&](const Term& x) { return x * call[1]; });
     }},
    {"Neg", unary, kLinear},
    {"NotEqual", [](Call& call) -> Item { return op("Not", {equal(call[0], call[1])}); }},
    {"OnesLike ZerosLike", like},
    {"Prelu",
     [](Call& call) -> Item {
       return op("PRelu", {call[0], call[1]});
     }},
    {"Relu6",
     [](Call& call) -> Item {
       return op("Clip", {call[0], 0.0, 6.0});
     }},
    {"Rint", [](Call& call) -> Item { return op("Round", {call[0]}); }},
    {"Rsqrt", [](Call& call) -> Item { return 1.0 / op("Sqrt", {call[0]}); }},
    {"Select", [](Call& call) -> Item { return where(alignFront(call[0], call[1]), call[1], call[2]); },
     kLinear},
    {"SelectV2", [](Call& call) -> Item { return where(call[0], call[1], call[2]); }, kLinear},
    {"Square", [](Call& call) -> Item { return call[0] * call[0]; }},
    {"SquaredDifference",
     [](Call& call) -> Item {
       const Term difference = call[0] - call[1];
       return difference * difference;
     }},
    {"Sub", binary, kLinear},
    {"TruncateDiv", truncateDiv},
    {"Xdivy",
     [](Call& call) -> Item {
       return unlessZero(call[0], call[1], [&](const Term& y) { return call[0] / y; });
     }},
    {"Xlog1py Xlogy", timesLog},
};

}  // namespace

Operators elementwiseOperators() { return kOperators; }

}  // namespace reflexarc::tensorflow
