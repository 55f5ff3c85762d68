// Elementwise functions of one input.
#include <cmath>
#include <numbers>

#include "core/convert.h"
#include "graph/ops/rules.h"

namespace reflexarc {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

/// The second argument is the node's number, if it has one.
using Real = double (*)(double, double);
using Integer = int64_t (*)(int64_t, int64_t);
/// From the arriving gradient, the input and the output.
using Derivative = Value (*)(const Value& g, const Value& x, const Value& y);

template <Real kReal, Integer kInteger = nullptr>
Kernel kernel(const Node& node) {
  return elementwiseKernel(node, {kReal, kInteger});
}

template <Derivative kDerivative>
Values chain(const Backward& b) {
  return {kDerivative(b.gradient(), b.input(), b.output())};
}

constexpr Primitive unary(const char* name, Kernel (*reference)(const Node&),
                          Values (*gradient)(const Backward&) = nullptr) {
  return {.name = name,
          .infer = sameAsInput,
          .gradient = gradient,
          .batch = batchElementwise,
          .reference = reference,
          .flags = static_cast<uint8_t>(gradient == nullptr ? Primitive::kPiecewiseConstant : 0)};
}

int64_t negateInteger(int64_t x, int64_t) { return static_cast<int64_t>(0 - static_cast<uint64_t>(x)); }
int64_t absInteger(int64_t x, int64_t) { return x < 0 ? negateInteger(x, 0) : x; }
int64_t signInteger(int64_t x, int64_t) { return static_cast<int64_t>(x > 0) - static_cast<int64_t>(x < 0); }
int64_t reluInteger(int64_t x, int64_t) { return x < 0 ? 0 : x; }

double negReal(double x, double) { return -x; }
double absReal(double x, double) { return std::abs(x); }
double signReal(double x, double) { return x > 0 || x < 0 ? std::copysign(1.0, x) : x + 0.0; }
double floorReal(double x, double) { return std::floor(x); }
double ceilReal(double x, double) { return std::ceil(x); }
double roundReal(double x, double) { return std::rint(x); }
double sqrtReal(double x, double) { return std::sqrt(x); }
double expReal(double x, double) { return std::exp(x); }
double expm1Real(double x, double) { return std::expm1(x); }
double logReal(double x, double) { return std::log(x); }
double log1pReal(double x, double) { return std::log1p(x); }
double sinReal(double x, double) { return std::sin(x); }
double cosReal(double x, double) { return std::cos(x); }
double atanReal(double x, double) { return std::atan(x); }
double erfReal(double x, double) { return std::erf(x); }
double tanhReal(double x, double) { return std::tanh(x); }
double sigmoidReal(double x, double) { return 1 / (1 + std::exp(-x)); }
double reluReal(double x, double) { return x < 0 ? 0 : x; }
double eluReal(double x, double alpha) { return x < 0 ? alpha * std::expm1(x) : x; }
double softplusReal(double x, double) { return reluReal(x, 0) + std::log1p(std::exp(-std::abs(x))); }

using V = const Value&;
Value negDerivative(V g, V, V) { return -g; }
Value absDerivative(V g, V x, V) { return g * ops::sign(x); }
Value sqrtDerivative(V g, V, V y) { return g / (y + y); }
Value expDerivative(V g, V, V y) { return g * y; }
Value expm1Derivative(V g, V x, V) { return g * ops::exp(x); }
Value logDerivative(V g, V x, V) { return g / x; }
Value log1pDerivative(V g, V x, V) { return g / (x + 1.0); }
Value sinDerivative(V g, V x, V) { return g * ops::cos(x); }
Value cosDerivative(V g, V x, V) { return -(g * ops::sin(x)); }
Value atanDerivative(V g, V x, V) { return g / (x * x + 1.0); }
Value erfDerivative(V g, V x, V) { return g * (ops::exp(-(x * x)) * (2 * std::numbers::inv_sqrtpi)); }
Value tanhDerivative(V g, V, V y) { return g * (1.0 - y * y); }
Value sigmoidDerivative(V g, V, V y) { return g * (y * (1.0 - y)); }
Value reluDerivative(V g, V, V y) { return where(le(y, 0.0), 0.0, g); }
Value softplusDerivative(V g, V x, V) { return g * sigmoid(x); }
Value castDerivative(V g, V x, V) { return cast(g, x.dtype()); }

Values eluGradient(const Backward& b) {
  return {b.gradient() * where(gt(b.input(), 0.0), 1.0, b.output() + b.node.number())};
}

Kernel castKernel(const Node& node) {
  return {[from = node.inputs[0].dtype(), to = node.type().dtype, count = elementCount(node.type().shape)](
              void* const* data) { convertElements(from, data[0], count, to, data[1]); }};
}

Value onFloats(const Primitive& primitive, const Value& x) { return applyOne(primitive, {asFloat(x)}); }

Value onNumbers(const Primitive& primitive, const Value& x) {
  if (x.dtype() == Dtype::Bool) fail(ErrorCode::Dtype, "{} needs numbers, got bool", primitive.name);
  return applyOne(primitive, {x});
}

Value rounding(const Primitive& primitive, const Value& x) {
  return isFloat(x.dtype()) ? applyOne(primitive, {x}) : x;
}

}  // namespace

const Primitive prim::kNeg = unary("neg", kernel<negReal, negateInteger>, chain<negDerivative>);
const Primitive prim::kAbs = unary("abs", kernel<absReal, absInteger>, chain<absDerivative>);
const Primitive prim::kSign = unary("sign", kernel<signReal, signInteger>);
const Primitive prim::kFloor = unary("floor", kernel<floorReal>);
const Primitive prim::kCeil = unary("ceil", kernel<ceilReal>);
const Primitive prim::kRound = unary("round", kernel<roundReal>);
const Primitive prim::kSqrt = unary("sqrt", kernel<sqrtReal>, chain<sqrtDerivative>);
const Primitive prim::kExp = unary("exp", kernel<expReal>, chain<expDerivative>);
const Primitive prim::kExpm1 = unary("expm1", kernel<expm1Real>, chain<expm1Derivative>);
const Primitive prim::kLog = unary("log", kernel<logReal>, chain<logDerivative>);
const Primitive prim::kLog1p = unary("log1p", kernel<log1pReal>, chain<log1pDerivative>);
const Primitive prim::kSin = unary("sin", kernel<sinReal>, chain<sinDerivative>);
const Primitive prim::kCos = unary("cos", kernel<cosReal>, chain<cosDerivative>);
const Primitive prim::kAtan = unary("atan", kernel<atanReal>, chain<atanDerivative>);
const Primitive prim::kErf = unary("erf", kernel<erfReal>, chain<erfDerivative>);
const Primitive prim::kTanh = unary("tanh", kernel<tanhReal>, chain<tanhDerivative>);
const Primitive prim::kSigmoid = unary("sigmoid", kernel<sigmoidReal>, chain<sigmoidDerivative>);
const Primitive prim::kRelu = unary("relu", kernel<reluReal, reluInteger>, chain<reluDerivative>);
const Primitive prim::kElu = unary("elu", kernel<eluReal>, eluGradient);
const Primitive prim::kSoftplus = unary("softplus", kernel<softplusReal>, chain<softplusDerivative>);

const Primitive prim::kCast{
    .name = "cast",
    .infer = [](const Node& node) -> Types {
      return {{static_cast<Dtype>(node.integer()), node.inputs[0].shape()}};
    },
    .gradient = chain<castDerivative>,
    .batch = batchElementwise,
    .reference = castKernel,
};

Value operator-(const Value& x) { return ops::neg(x); }

namespace ops {

Value cast(const Value& x, Dtype dtype) {
  if (!isComputed(dtype)) fail(ErrorCode::Dtype, "{} is read from files but not computed with", dtype);
  return x.dtype() == dtype ? x : applyOne(prim::kCast, {x}, {.numbers = {static_cast<double>(dtype)}});
}

Value neg(const Value& x) { return onNumbers(prim::kNeg, x); }
Value abs(const Value& x) { return onNumbers(prim::kAbs, x); }
Value sign(const Value& x) { return onNumbers(prim::kSign, x); }
Value relu(const Value& x) { return onNumbers(prim::kRelu, x); }
Value floor(const Value& x) { return rounding(prim::kFloor, x); }
Value ceil(const Value& x) { return rounding(prim::kCeil, x); }
Value round(const Value& x) { return rounding(prim::kRound, x); }
Value sqrt(const Value& x) { return onFloats(prim::kSqrt, x); }
Value exp(const Value& x) { return onFloats(prim::kExp, x); }
Value expm1(const Value& x) { return onFloats(prim::kExpm1, x); }
Value log(const Value& x) { return onFloats(prim::kLog, x); }
Value log1p(const Value& x) { return onFloats(prim::kLog1p, x); }
Value sin(const Value& x) { return onFloats(prim::kSin, x); }
Value cos(const Value& x) { return onFloats(prim::kCos, x); }
Value atan(const Value& x) { return onFloats(prim::kAtan, x); }
Value erf(const Value& x) { return onFloats(prim::kErf, x); }
Value tanh(const Value& x) { return onFloats(prim::kTanh, x); }
Value sigmoid(const Value& x) { return onFloats(prim::kSigmoid, x); }
Value softplus(const Value& x) { return onFloats(prim::kSoftplus, x); }
Value elu(const Value& x, double alpha) { return applyOne(prim::kElu, {asFloat(x)}, {.numbers = {alpha}}); }

Value square(const Value& x) { return x * x; }
Value isNan(const Value& x) { return ne(x, x); }
Value isInf(const Value& x) { return eq(abs(asFloat(x)), INFINITY); }
Value logicalNot(const Value& x) { return eq(x, scalar(0, x.dtype())); }

Value celu(const Value& x, double alpha) { return elu(x / alpha) * alpha; }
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

}  // namespace ops
}  // namespace reflexarc
