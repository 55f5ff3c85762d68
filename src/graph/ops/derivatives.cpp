#include "graph/ops/derivatives.h"

#include <numbers>

#include "graph/ops/rules.h"

namespace reflexarc {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)
using kernels::Operation;

/// For the first input, from the arriving gradient, that input and the output.
Value derivative(const Node& node, const Value& g, const Value& x, const Value& y) {
  switch (*operationOf(*node.primitive)) {
    case Operation::Neg:
      return -g;
    case Operation::Abs:
      return g * ops::sign(x);
    case Operation::Relu:
      return where(le(y, 0.0), 0.0, g);
    case Operation::Sqrt:
      return g / (y + y);
    case Operation::Exp:
      return g * y;
    case Operation::Expm1:
      return g * ops::exp(x);
    case Operation::Log:
      return g / x;
    case Operation::Log1p:
      return g / (x + 1.0);
    case Operation::Sin:
      return g * ops::cos(x);
    case Operation::Cos:
      return -(g * ops::sin(x));
    case Operation::Atan:
      return g / (x * x + 1.0);
    case Operation::Erf:
      return g * (ops::exp(-(x * x)) * (2 * std::numbers::inv_sqrtpi));
    case Operation::Tanh:
      return g * (1.0 - y * y);
    case Operation::Sigmoid:
      return g * (y * (1.0 - y));
    case Operation::Softplus:
      return g * sigmoid(x);
    case Operation::Elu:
      return g * where(gt(x, 0.0), 1.0, y + node.inputs[1]);
    default:
      fail(ErrorCode::Unsupported, "{} has no gradient", node.description());
  }
}

Values subGradient(const Backward& b) { return {b.gradient(), b.wanted[1] ? -b.gradient() : Value()}; }

Values mulGradient(const Backward& b) {
  return {b.wanted[0] ? b.gradient() * b.input(1) : Value(),
          b.wanted[1] ? b.gradient() * b.input(0) : Value()};
}

Values divGradient(const Backward& b) {
  const Value quotient = b.gradient() / b.input(1);
  return {quotient, b.wanted[1] ? -(quotient * b.output()) : Value()};
}

Values powGradient(const Backward& b) {
  const Value& base = b.input(0);
  const Value& exponent = b.input(1);
  // Each guard keeps an infinity from meeting a zero, here and in gradients of this gradient.
  const Value lowered = where(logicalAnd(eq(exponent, 0.0), eq(base, 0.0)), 0.0, exponent - 1.0);
  const Value byBase =
      exponent * ops::pow(base, b.wanted[1] ? lowered : where(eq(exponent, 0.0), 0.0, exponent - 1.0));
  if (!b.wanted[1]) return {b.gradient() * byBase, {}};
  return {b.gradient() * byBase, b.gradient() * b.output() * ops::log(where(eq(base, 0.0), 1.0, base))};
}

Values extremumGradient(const Backward& b) {
  const bool isMaximum = b.node.is(prim::kMaximum);
  const Value secondWins = lt(b.input(isMaximum ? 0 : 1), b.input(isMaximum ? 1 : 0));
  const Value& g = b.gradient();
  if (const bool isBound = static_cast<bool>(b.node.attributes.settings); isBound)
    return {where(secondWins, 0.0, g), where(secondWins, g, 0.0)};
  const Value tied = eq(b.input(0), b.input(1));
  return {where(tied, g * 0.5, where(secondWins, 0.0, g)), where(tied, g * 0.5, where(secondWins, g, 0.0))};
}

Values fmodGradient(const Backward& b) {
  return {b.gradient(), -(b.gradient() * ops::round((b.input(0) - b.output()) / b.input(1)))};
}

}  // namespace

Values elementwiseGradient(const Backward& backward) {
  switch (*operationOf(*backward.node.primitive)) {
    case Operation::Add:
      return {backward.gradient(), backward.gradient()};
    case Operation::Sub:
      return subGradient(backward);
    case Operation::Mul:
      return mulGradient(backward);
    case Operation::Div:
      return divGradient(backward);
    case Operation::Pow:
      return powGradient(backward);
    case Operation::Maximum:
    case Operation::Minimum:
      return extremumGradient(backward);
    case Operation::Fmod:
      return fmodGradient(backward);
    default:
      return {derivative(backward.node, backward.gradient(), backward.input(), backward.output())};
  }
}

}  // namespace reflexarc
