#pragma once

#include "kernels/simd.h"

// Functions of analysis on four lanes. Each keeps NaN, takes infinities, and has a relative error below
// 1e-6 wherever its result is a normal number. The coefficients are minimax fits of that error.
namespace reflexarc::simd {

/// The polynomial with these coefficients, constant term first.
template <Literal First, Literal... Rest>
REFLEXARC_INLINE Floats polynomial(Floats x) {
  if constexpr (sizeof...(Rest) == 0) {
    return constant<First>();
  } else {
    return multiplyAdd(polynomial<Rest...>(x), x, constant<First>());
  }
}

/// The same, with a further coefficient of 1.
template <Literal First, Literal... Rest>
REFLEXARC_INLINE Floats monicPolynomial(Floats x) {
  if constexpr (sizeof...(Rest) == 0) {
    return x + constant<First>();
  } else {
    return multiplyAdd(monicPolynomial<Rest...>(x), x, constant<First>());
  }
}

template <Literal Low, Literal High>
REFLEXARC_INLINE Floats clamp(Floats x) {
  return atMost(atLeast(x, constant<Low>()), constant<High>());
}

/// The float whose exponent field is the low bits of `biased`.
REFLEXARC_INLINE Floats powerOfTwo(Bits biased) { return fromBits(biased << 23); }

/// At 1.5 * 2^23 floats are one apart, so adding this leaves a whole exponent, with its bias, in the low
/// bits.
inline constexpr float kExponentRounder = 12582912.0F + 127;
inline constexpr float kLog2E = 1.44269504F;
// ln 2 in two parts; the first times a small integer is exact.
inline constexpr float kLn2High = 0.693359375F;
inline constexpr float kLn2Low = -2.12194440e-4F;

/// exp(x) = 2^n (1 + fraction), where the low bits of `biased` hold n + 127.
struct Exponential {
  Bits biased;
  Floats fraction;

  REFLEXARC_INLINE explicit Exponential(Floats x) {
    const Floats rounder = constant<kExponentRounder>();
    const Floats rounded = multiplyAdd(x, constant<kLog2E>(), rounder);
    const Floats n = rounded - rounder;
    const Floats r = multiplyAdd(n, constant<-kLn2Low>(), multiplyAdd(n, constant<-kLn2High>(), x));
    biased = bitsOf(rounded);
    fraction = multiplyAdd(
        r * r, polynomial<0.5F, 0.166665435F, 0.0416672004F, 0.00836654065F, 0.00138825243F>(r), r);
  }
};

/// For x up to 88. Gives zero in place of most subnormal results.
REFLEXARC_INLINE Floats boundedExp(Floats x) {
  const Exponential e(atLeast(x, constant<-88.0F>()));
  const Floats scale = powerOfTwo(e.biased);
  return multiplyAdd(scale, e.fraction, scale);
}

REFLEXARC_INLINE Floats exp(Floats x) {
  const Exponential e(clamp<-104.0F, 89.0F>(x));
  // Two factors reach the subnormal numbers and infinity.
  const Bits twice = e.biased + 127;
  const Bits half = twice >> 1;
  return (e.fraction + constant<1.0F>()) * powerOfTwo(half) * powerOfTwo(twice - half);
}

REFLEXARC_INLINE Floats expm1(Floats x) {
  const Exponential e(clamp<-20.0F, 89.0F>(x));
  const Floats halfScale = powerOfTwo(e.biased - 1);
  const Floats half = multiplyAdd(halfScale, e.fraction, halfScale - constant<0.5F>());
  return half + half;
}

REFLEXARC_INLINE Floats elu(Floats x, Floats alpha) {
  const Exponential e(atLeast(x, constant<-20.0F>()));
  const Floats scale = powerOfTwo(e.biased);
  return select(x > Floats{}, x, alpha * multiplyAdd(scale, e.fraction, scale - constant<1.0F>()));
}

REFLEXARC_INLINE Floats sigmoid(Floats x) {
  const Exponential e(clamp<-20.0F, 89.0F>(-x));
  const Floats one = constant<1.0F>();
  return one / multiplyAdd(powerOfTwo(e.biased), e.fraction + one, one);
}

// The two fractions below are above 1 at the ends of their ranges, so they saturate at exactly 1.
REFLEXARC_INLINE Floats tanh(Floats x) {
  const Floats square = magnitudeAtMost(x * x, constant<144.0F>());
  const Floats above = polynomial<1293316.24F, 173012.829F, 4515.27944F, 26.5561087F, 0.0171260016F>(square);
  const Floats below = monicPolynomial<1293316.24F, 604118.072F, 33446.0953F, 423.993498F>(square);
  return clamp<-1.0F, 1.0F>(x * above / below);
}

REFLEXARC_INLINE Floats erf(Floats x) {
  x = clamp<-5.0F, 5.0F>(x);
  const Floats square = x * x;
  const Floats above =
      polynomial<1.12837914F, 0.193546839F, 0.0531019699F, 0.00388341788F, 2.84567163e-4F, 1.98676311e-6F>(
          square);
  const Floats below =
      polynomial<1.0F, 0.504858975F, 0.115350725F, 0.0152073985F, 0.00118558837F, 3.74200424e-5F>(square);
  return clamp<-1.0F, 1.0F>(x * above / below);
}

/// For a positive normal x: log(x * 2^shift).
REFLEXARC_INLINE Floats normalLog(Floats x, Floats shift) {
  constexpr uint32_t kRootOfHalf = 0x3f3504f3;
  const Ints exponent = __builtin_bit_cast(Ints, bitsOf(x) - kRootOfHalf) >> 23;
  const Floats mantissa = fromBits(bitsOf(x) - (__builtin_bit_cast(Bits, exponent) << 23));
  const Floats s = (mantissa - constant<1.0F>()) / (mantissa + constant<1.0F>());
  const Floats series = s * polynomial<2.0F, 0.666667765F, 0.399775252F, 0.298722073F>(s * s);
  return multiplyAdd(toFloats(exponent) + shift, constant<0.693147181F>(), series);
}

REFLEXARC_INLINE Floats log(Floats x) {
  const Ints subnormal = x < constant<0x1p-126F>();
  const Floats result =
      normalLog(select(subnormal, x * constant<0x1p23F>(), x), keep(subnormal, constant<-23.0F>()));
  const Floats finite = select(x < constant<kInfinity>(), result, x);
  return nanWhere(x < Floats{}, select(x == Floats{}, constant<-kInfinity>(), finite));
}

REFLEXARC_INLINE Floats log1p(Floats x) {
  const Floats sum = x + constant<1.0F>();
  const Floats roundedAway = (x - (sum - constant<1.0F>())) / sum;
  return log(sum) + keep(~isNan(roundedAway), roundedAway);
}

REFLEXARC_INLINE Floats softplus(Floats x) {
  const Floats small = boundedExp(-absolute(x));
  const Floats sum = small + constant<1.0F>();
  return atLeast(x, Floats{}) + (normalLog(sum, Floats{}) + (small - (sum - constant<1.0F>())) / sum);
}

inline constexpr float kLargestAngle = 8192;

/// sin(x + QuarterTurns * pi / 2), for a magnitude of x up to kLargestAngle.
template <uint32_t QuarterTurns>
REFLEXARC_INLINE Floats boundedSin(Floats x) {
  const Floats rounder = constant<12582912.0F>();
  const Floats rounded = multiplyAdd(x, constant<0.636619772F>(), rounder);
  const Floats n = rounded - rounder;
  // -pi / 2 in four parts. The first three have 11 bits, so their products with n are exact.
  Floats r = multiplyAdd(n, constant<-0x1.92p+0F>(), x);
  r = multiplyAdd(n, constant<-0x1.fb4p-12F>(), r);
  r = multiplyAdd(n, constant<-0x1.444p-24F>(), r);
  r = multiplyAdd(n, constant<-0x1.68c234p-39F>(), r);
  const Floats sine =
      select(n == Floats{}, x, r) * polynomial<1.0F, -0.166666552F, 0.00833215378F, -0.000195143686F>(r * r);
  const Floats cosine = polynomial<1.0F, -0.499998838F, 0.0416557156F, -0.0013591008F>(r * r);
  const Bits quadrant = bitsOf(rounded) + QuarterTurns;
  const Floats magnitude = select(__builtin_bit_cast(Ints, quadrant << 31) >> 31, cosine, sine);
  return fromBits(bitsOf(magnitude) ^ (quadrant >> 1 << 31));
}

/// Zero for what is about to become subnormal: most processors take far longer over such numbers.
REFLEXARC_INLINE Floats flushTiny(Floats x) {
  const Ints exponent = __builtin_bit_cast(Ints, bitsOf(x) & bitsOf(constant<kInfinity>()));
  return keep(exponent > __builtin_bit_cast(Ints, constant<0x1p-101F>()), x);
}

}  // namespace reflexarc::simd
