#pragma once

#include <cmath>

#include "core/random.h"
#include "kernels/functions.h"

// What each row of operations.h computes, in as many of three ways as it has: `real` in double, which rounds
// to the same float32 for + - * / and is more exact for the rest; `integer`, which wraps; and `lanes`, on
// four float32 at once. An operation without `lanes` stays out of fused chains.
namespace reflexarc::kernels::definition {

using simd::constant;
using simd::Floats;

constexpr uint64_t bits(int64_t x) { return static_cast<uint64_t>(x); }
constexpr int64_t wrapped(uint64_t x) { return static_cast<int64_t>(x); }

// These take their rare cases one lane at a time, out of line.
Floats powerOfOtherLanes(Floats base, Floats exponent, Floats result, simd::Ints done);
Floats withLargeAngles(Floats x, Floats result, bool isCosine);

template <bool IsCosine>
REFLEXARC_INLINE Floats sineOrCosine(Floats x) {
  const Floats result = simd::boundedSin<IsCosine>(x);
  if (simd::allLanes(simd::absolute(x) <= constant<simd::kLargestAngle>())) [[likely]]
    return result;
  return withLargeAngles(x, result, IsCosine);
}

struct Neg {
  static double real(double x) { return -x; }
  static int64_t integer(int64_t x) { return wrapped(0 - bits(x)); }
  static REFLEXARC_INLINE Floats lanes(Floats x) { return -x; }
};

struct Abs {
  static double real(double x) { return std::abs(x); }
  static int64_t integer(int64_t x) { return x < 0 ? Neg::integer(x) : x; }
  static REFLEXARC_INLINE Floats lanes(Floats x) { return simd::absolute(x); }
};

struct Sign {
  static double real(double x) { return x > 0 || x < 0 ? std::copysign(1.0, x) : x + 0.0; }
  static int64_t integer(int64_t x) { return static_cast<int64_t>(x > 0) - static_cast<int64_t>(x < 0); }
  static REFLEXARC_INLINE Floats lanes(Floats x) {
    return simd::nanWhere(simd::isNan(x), simd::toFloats((x < Floats{}) - (x > Floats{})));
  }
};

struct Relu {
  static double real(double x) { return x < 0 ? 0 : x; }
  static int64_t integer(int64_t x) { return x < 0 ? 0 : x; }
  static REFLEXARC_INLINE Floats lanes(Floats x) { return simd::atLeast(x, Floats{}); }
};

struct Floor {
  static double real(double x) { return std::floor(x); }
  static REFLEXARC_INLINE Floats lanes(Floats x) { return simd::roundDown(x); }
};

struct Ceil {
  static double real(double x) { return std::ceil(x); }
  static REFLEXARC_INLINE Floats lanes(Floats x) { return simd::roundUp(x); }
};

/// Halves go to even.
struct Round {
  static double real(double x) { return std::rint(x); }
  static REFLEXARC_INLINE Floats lanes(Floats x) { return simd::roundToEven(x); }
};

struct Sqrt {
  static double real(double x) { return std::sqrt(x); }
  static REFLEXARC_INLINE Floats lanes(Floats x) { return simd::squareRoot(x); }
};

struct Exp {
  static double real(double x) { return std::exp(x); }
  static REFLEXARC_INLINE Floats lanes(Floats x) { return simd::exp(x); }
};

struct Expm1 {
  static double real(double x) { return std::expm1(x); }
  static REFLEXARC_INLINE Floats lanes(Floats x) { return simd::expm1(x); }
};

struct Log {
  static double real(double x) { return std::log(x); }
  static REFLEXARC_INLINE Floats lanes(Floats x) { return simd::log(x); }
};

struct Log1p {
  static double real(double x) { return std::log1p(x); }
  static REFLEXARC_INLINE Floats lanes(Floats x) { return simd::log1p(x); }
};

struct Sin {
  static double real(double x) { return std::sin(x); }
  static REFLEXARC_INLINE Floats lanes(Floats x) { return sineOrCosine<false>(x); }
};

struct Cos {
  static double real(double x) { return std::cos(x); }
  static REFLEXARC_INLINE Floats lanes(Floats x) { return sineOrCosine<true>(x); }
};

struct Atan {
  static double real(double x) { return std::atan(x); }
};

struct Erf {
  static double real(double x) { return std::erf(x); }
  static REFLEXARC_INLINE Floats lanes(Floats x) { return simd::erf(x); }
};

struct Tanh {
  static double real(double x) { return std::tanh(x); }
  static REFLEXARC_INLINE Floats lanes(Floats x) { return simd::tanh(x); }
};

struct Sigmoid {
  static double real(double x) { return 1 / (1 + std::exp(-x)); }
  static REFLEXARC_INLINE Floats lanes(Floats x) { return simd::sigmoid(x); }
};

struct Softplus {
  static double real(double x) { return Relu::real(x) + std::log1p(std::exp(-std::abs(x))); }
  static REFLEXARC_INLINE Floats lanes(Floats x) { return simd::softplus(x); }
};

struct Add {
  static double real(double a, double b) { return a + b; }
  static int64_t integer(int64_t a, int64_t b) { return wrapped(bits(a) + bits(b)); }
  static REFLEXARC_INLINE Floats lanes(Floats a, Floats b) { return a + b; }
};

struct Sub {
  static double real(double a, double b) { return a - b; }
  static int64_t integer(int64_t a, int64_t b) { return wrapped(bits(a) - bits(b)); }
  static REFLEXARC_INLINE Floats lanes(Floats a, Floats b) { return a - b; }
};

struct Mul {
  static double real(double a, double b) { return a * b; }
  static int64_t integer(int64_t a, int64_t b) { return wrapped(bits(a) * bits(b)); }
  static REFLEXARC_INLINE Floats lanes(Floats a, Floats b) { return a * b; }
};

/// Integers round toward zero, and dividing one by zero gives zero.
struct Div {
  static double real(double a, double b) { return a / b; }
  static int64_t integer(int64_t a, int64_t b) {
    if (b == -1) return Neg::integer(a);
    return b == 0 ? 0 : a / b;
  }
  static REFLEXARC_INLINE Floats lanes(Floats a, Floats b) { return a / b; }
};

struct Pow {
  static double real(double base, double exponent) { return std::pow(base, exponent); }
  static int64_t integer(int64_t base, int64_t exponent) {
    if (exponent < 0 && base != 1 && base != -1) return 0;
    uint64_t result = 1;
    uint64_t factor = bits(base);
    for (uint64_t rest = bits(exponent); rest != 0; rest >>= 1, factor *= factor) {
      if ((rest & 1) != 0) result *= factor;
    }
    return wrapped(result);
  }
  /// Nearly every exponent in a model is 2, 3 or 1/2, but it may be a variable.
  static REFLEXARC_INLINE Floats lanes(Floats base, Floats exponent) {
    using namespace simd;
    const Ints isSquare = exponent == constant<2.0F>();
    Floats result = base * base;
    if (allLanes(isSquare)) return result;
    const Ints isRoot = (exponent == constant<0.5F>()) & (base >= Floats{});
    result = select(isSquare, result, select(isRoot, absolute(squareRoot(base)), result * base));
    const Ints done = isSquare | isRoot | (exponent == constant<3.0F>());
    return allLanes(done) ? result : powerOfOtherLanes(base, exponent, result, done);
  }
};

/// On bools, "or".
struct Maximum {
  static double real(double a, double b) { return a < b || std::isnan(b) ? b : a; }
  static int64_t integer(int64_t a, int64_t b) { return a < b ? b : a; }
  static REFLEXARC_INLINE Floats lanes(Floats a, Floats b) { return simd::maximum(a, b); }
};

/// On bools, "and".
struct Minimum {
  static double real(double a, double b) { return b < a || std::isnan(b) ? b : a; }
  static int64_t integer(int64_t a, int64_t b) { return b < a ? b : a; }
  static REFLEXARC_INLINE Floats lanes(Floats a, Floats b) { return simd::minimum(a, b); }
};

struct Fmod {
  static double real(double a, double b) { return std::fmod(a, b); }
  static int64_t integer(int64_t a, int64_t b) { return b == 0 || b == -1 ? 0 : a % b; }
};

struct Elu {
  static double real(double x, double alpha) { return x < 0 ? alpha * std::expm1(x) : x; }
  static REFLEXARC_INLINE Floats lanes(Floats x, Floats alpha) { return simd::elu(x, alpha); }
};

struct MixKey {
  static int64_t integer(int64_t key, int64_t salt) { return wrapped(mixInto(bits(key), bits(salt))); }
};

// The lanes of a comparison are a mask.
struct Equal {
  static double real(double a, double b) { return a == b ? 1 : 0; }
  static int64_t integer(int64_t a, int64_t b) { return a == b ? 1 : 0; }
  static REFLEXARC_INLINE Floats lanes(Floats a, Floats b) { return simd::nanWhere(a == b, Floats{}); }
};

struct Less {
  static double real(double a, double b) { return a < b ? 1 : 0; }
  static int64_t integer(int64_t a, int64_t b) { return a < b ? 1 : 0; }
  static REFLEXARC_INLINE Floats lanes(Floats a, Floats b) { return simd::nanWhere(a < b, Floats{}); }
};

struct LessEqual {
  static double real(double a, double b) { return a <= b ? 1 : 0; }
  static int64_t integer(int64_t a, int64_t b) { return a <= b ? 1 : 0; }
  static REFLEXARC_INLINE Floats lanes(Floats a, Floats b) { return simd::nanWhere(a <= b, Floats{}); }
};

struct Copy {
  static double real(double x) { return x; }
  static int64_t integer(int64_t x) { return x; }
  static REFLEXARC_INLINE Floats lanes(Floats x) { return x; }
};

/// Its operand is uint8 or bool, which a chain widens as it reads.
struct FromBytes {
  static REFLEXARC_INLINE Floats lanes(Floats x) { return x; }
};

struct Silu {
  static double real(double x) { return x * Sigmoid::real(x); }
  static REFLEXARC_INLINE Floats lanes(Floats x) { return x * simd::sigmoid(x); }
};

struct FlushTiny {
  static double real(double x) { return std::abs(x) < 0x1p-100 ? 0 : x; }
  static REFLEXARC_INLINE Floats lanes(Floats x) { return simd::flushTiny(x); }
};

struct Prelu {
  static double real(double x, double slope) { return x > 0 ? x : x * slope; }
  static REFLEXARC_INLINE Floats lanes(Floats x, Floats slope) {
    return simd::select(x > Floats{}, x, x * slope);
  }
};

/// Its first operand is a bool: where that is false, the output stays as it is.
struct Overwrite {
  static REFLEXARC_INLINE Floats lanes(Floats condition, Floats value, Floats output) {
    return simd::select(condition > Floats{}, value, output);
  }
};

}  // namespace reflexarc::kernels::definition
