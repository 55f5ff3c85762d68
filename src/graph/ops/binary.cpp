// Elementwise arithmetic, comparisons and selection.
#include <cmath>
#include <cstring>

#include "core/strided.h"
#include "graph/ops/rules.h"

namespace reflexarc {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

// Integers wrap, which only unsigned arithmetic may do.
uint64_t bits(int64_t x) { return static_cast<uint64_t>(x); }
int64_t wrapped(uint64_t x) { return static_cast<int64_t>(x); }

int64_t divideIntegers(int64_t a, int64_t b) {
  if (b == -1) return wrapped(0 - bits(a));
  return b == 0 ? 0 : a / b;
}

int64_t integerPower(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t result = 1;
  uint64_t factor = bits(base);
  for (uint64_t rest = bits(exponent); rest != 0; rest >>= 1, factor *= factor) {
    if ((rest & 1) != 0) result *= factor;
  }
  return wrapped(result);
}

constexpr Arithmetic kSecond{[](double, double b) { return b; }, [](int64_t, int64_t b) { return b; }};
constexpr Arithmetic kAddition{[](double a, double b) { return a + b; },
                               [](int64_t a, int64_t b) { return wrapped(bits(a) + bits(b)); }};
constexpr Arithmetic kSubtraction{[](double a, double b) { return a - b; },
                                  [](int64_t a, int64_t b) { return wrapped(bits(a) - bits(b)); }};
constexpr Arithmetic kMultiplication{[](double a, double b) { return a * b; },
                                     [](int64_t a, int64_t b) { return wrapped(bits(a) * bits(b)); }};
constexpr Arithmetic kDivision{[](double a, double b) { return a / b; }, divideIntegers};
constexpr Arithmetic kPower{[](double a, double b) { return std::pow(a, b); }, integerPower};
constexpr Arithmetic kLarger{[](double a, double b) { return a < b || std::isnan(b) ? b : a; },
                             [](int64_t a, int64_t b) { return a < b ? b : a; }};
constexpr Arithmetic kSmaller{[](double a, double b) { return b < a || std::isnan(b) ? b : a; },
                              [](int64_t a, int64_t b) { return b < a ? b : a; }};
constexpr Arithmetic kRest{[](double a, double b) { return std::fmod(a, b); },
                           [](int64_t a, int64_t b) -> int64_t { return b == 0 || b == -1 ? 0 : a % b; }};
constexpr Arithmetic kIsEqual{[](double a, double b) -> double { return a == b ? 1 : 0; },
                              [](int64_t a, int64_t b) -> int64_t { return a == b ? 1 : 0; }};
constexpr Arithmetic kIsLess{[](double a, double b) -> double { return a < b ? 1 : 0; },
                             [](int64_t a, int64_t b) -> int64_t { return a < b ? 1 : 0; }};
constexpr Arithmetic kIsAtMost{[](double a, double b) -> double { return a <= b ? 1 : 0; },
                               [](int64_t a, int64_t b) -> int64_t { return a <= b ? 1 : 0; }};

template <const Arithmetic& kArithmetic>
Kernel kernel(const Node& node) {
  return elementwiseKernel(node, kArithmetic);
}

constexpr Primitive binary(const char* name, Kernel (*reference)(const Node&),
                           Values (*gradient)(const Backward&)) {
  return {name, broadcastInputs, gradient, batchElementwise, reference};
}

Types inferComparison(const Node& node) { return {{Dtype::Bool, broadcastInputs(node)[0].shape}}; }

constexpr Primitive comparison(const char* name, Kernel (*reference)(const Node&)) {
  return {.name = name,
          .infer = inferComparison,
          .batch = batchElementwise,
          .reference = reference,
          .flags = Primitive::kPiecewiseConstant};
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
  if (!b.node.attributes.numbers.empty()) return {where(secondWins, 0.0, g), where(secondWins, g, 0.0)};
  const Value tied = eq(b.input(0), b.input(1));
  return {where(tied, g * 0.5, where(secondWins, 0.0, g)), where(tied, g * 0.5, where(secondWins, g, 0.0))};
}

Values fmodGradient(const Backward& b) {
  return {b.gradient(), -(b.gradient() * ops::round((b.input(0) - b.output()) / b.input(1)))};
}

Kernel whereKernel(const Node& node) {
  const Shape& shape = node.type().shape;
  std::vector<Dims> strides;
  for (const Value& input : node.inputs) strides.push_back(broadcastStrides(input.shape(), shape));
  return {[loop = StridedLoop(shape, strides), bytes = itemSize(node.type().dtype)](void* const* data) {
    auto* out = static_cast<uint8_t*>(data[3]);
    for (StridedCursor at(loop); at.next();) {
      for (size_t i = 0; i < at.count(); ++i, out += bytes) {
        const auto index = [&](size_t operand) { return at.offset(operand) + i * at.stride(operand); };
        const size_t chosen = static_cast<const uint8_t*>(data[0])[index(0)] != 0 ? 1 : 2;
        std::memcpy(out, static_cast<const uint8_t*>(data[chosen]) + index(chosen) * bytes, bytes);
      }
    }
  }};
}

Value apply(const Primitive& primitive, const Operand& a, const Operand& b) {
  return applyOne(primitive, promoted(a, b));
}

Value asBool(const Operand& x) {
  return x.value ? cast(x.value, Dtype::Bool) : scalar(x.number, Dtype::Bool);
}

}  // namespace

const Primitive prim::kAdd = binary("add", kernel<kAddition>, [](const Backward& b) -> Values {
  return {b.gradient(), b.gradient()};
});
const Primitive prim::kSub = binary("sub", kernel<kSubtraction>, subGradient);
const Primitive prim::kMul = binary("mul", kernel<kMultiplication>, mulGradient);
const Primitive prim::kDiv = binary("div", kernel<kDivision>, divGradient);
const Primitive prim::kPow = binary("pow", kernel<kPower>, powGradient);
const Primitive prim::kMaximum = binary("maximum", kernel<kLarger>, extremumGradient);
const Primitive prim::kMinimum = binary("minimum", kernel<kSmaller>, extremumGradient);
const Primitive prim::kFmod = binary("fmod", kernel<kRest>, fmodGradient);
const Primitive prim::kEqual = comparison("equal", kernel<kIsEqual>);
const Primitive prim::kLess = comparison("less", kernel<kIsLess>);
const Primitive prim::kLessEqual = comparison("lessEqual", kernel<kIsAtMost>);
const Primitive prim::kWhere = binary("where", whereKernel, [](const Backward& b) -> Values {
  return {{}, where(b.input(), b.gradient(), 0.0), where(b.input(), 0.0, b.gradient())};
});

Value operator+(const Value& a, const Value& b) { return add(a, b); }
Value operator+(const Value& a, double b) { return add(a, b); }
Value operator+(double a, const Value& b) { return add(a, b); }
Value operator-(const Value& a, const Value& b) { return sub(a, b); }
Value operator-(const Value& a, double b) { return sub(a, b); }
Value operator-(double a, const Value& b) { return sub(a, b); }
Value operator*(const Value& a, const Value& b) { return mul(a, b); }
Value operator*(const Value& a, double b) { return mul(a, b); }
Value operator*(double a, const Value& b) { return mul(a, b); }
Value operator/(const Value& a, const Value& b) { return ops::div(a, b); }
Value operator/(const Value& a, double b) { return ops::div(a, b); }
Value operator/(double a, const Value& b) { return ops::div(a, b); }

namespace ops {

const Arithmetic& arithmeticOf(Combine combine) {
  static constexpr std::array kByCombine = {&kSecond, &kAddition, &kMultiplication, &kLarger, &kSmaller};
  return *kByCombine[static_cast<size_t>(combine)];
}

Value add(const Operand& a, const Operand& b) { return apply(prim::kAdd, a, b); }
Value sub(const Operand& a, const Operand& b) { return apply(prim::kSub, a, b); }
Value mul(const Operand& a, const Operand& b) { return apply(prim::kMul, a, b); }
Value truncDiv(const Operand& a, const Operand& b) { return apply(prim::kDiv, a, b); }
Value maximum(const Operand& a, const Operand& b) { return apply(prim::kMaximum, a, b); }
Value minimum(const Operand& a, const Operand& b) { return apply(prim::kMinimum, a, b); }
Value fmod(const Operand& a, const Operand& b) { return apply(prim::kFmod, a, b); }
Value eq(const Operand& a, const Operand& b) { return apply(prim::kEqual, a, b); }
Value lt(const Operand& a, const Operand& b) { return apply(prim::kLess, a, b); }
Value le(const Operand& a, const Operand& b) { return apply(prim::kLessEqual, a, b); }
Value ne(const Operand& a, const Operand& b) { return logicalNot(eq(a, b)); }
Value gt(const Operand& a, const Operand& b) { return lt(b, a); }
Value ge(const Operand& a, const Operand& b) { return le(b, a); }
Value logicalAnd(const Operand& a, const Operand& b) { return minimum(asBool(a), asBool(b)); }
Value logicalOr(const Operand& a, const Operand& b) { return maximum(asBool(a), asBool(b)); }
Value logicalXor(const Operand& a, const Operand& b) { return ne(asBool(a), asBool(b)); }

Value div(const Operand& a, const Operand& b) {
  const Values both = promoted(a, b);
  return applyOne(prim::kDiv, {asFloat(both[0]), asFloat(both[1])});
}

Value pow(const Operand& a, const Operand& b) {
  const Values both = promoted(a, b);
  const Tensor* exponent = constantOf(both[1]);
  // Squares are most of all powers, and a product gives the same bits far sooner.
  if (isLowering() && exponent != nullptr && both[1].rank() == 0 && exponent->real(0) == 2)
    return square(both[0]);
  return applyOne(prim::kPow, both);
}

Value remainder(const Operand& a, const Operand& b) {
  const Values both = promoted(a, b);
  const Value rest = fmod(both[0], both[1]);
  const Value signsDiffer = logicalXor(lt(rest, 0.0), lt(both[1], 0.0));
  return where(logicalAnd(ne(rest, 0.0), signsDiffer), rest + both[1], rest);
}

Value where(const Value& condition, const Operand& a, const Operand& b) {
  if (condition.dtype() != Dtype::Bool) {
    fail(ErrorCode::Dtype, "the condition must be bool, got {}", condition.dtype());
  }
  return applyOne(prim::kWhere, joinValues({condition}, promoted(a, b)));
}

Value clamp(const Value& x, const Operand& low, const Operand& high) {
  const Value raised = applyOne(prim::kMaximum, promoted(x, low), {.numbers = {1}});
  return applyOne(prim::kMinimum, promoted(raised, high), {.numbers = {1}});
}

}  // namespace ops
}  // namespace reflexarc
