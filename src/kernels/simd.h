#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#ifdef __wasm_simd128__
#include <wasm_simd128.h>
#else
#include <cmath>
#endif

// Four lanes, as wasm intrinsics or, natively, as the compiler's own vectors. Only src/kernels/*.cpp may
// include this: it differs between the plain and the relaxed build.
#define REFLEXARC_INLINE inline __attribute__((always_inline))
/// For a function that spends its time in those that it calls.
#ifdef __clang__
#define REFLEXARC_COMPACT __attribute__((minsize))
#else
#define REFLEXARC_COMPACT
#endif

namespace reflexarc::simd {

using Floats = float __attribute__((vector_size(16)));
/// Also the result of a comparison, with all bits of a lane set where it holds.
using Ints = int32_t __attribute__((vector_size(16)));
using Bits = uint32_t __attribute__((vector_size(16)));
using Shorts = int16_t __attribute__((vector_size(16)));

inline constexpr int kLanes = 4;
inline constexpr float kInfinity = __builtin_inff();

#ifdef __wasm_relaxed_simd__
inline constexpr bool kFusesMultiplyAdd = true;
#else
inline constexpr bool kFusesMultiplyAdd = false;
#endif

/// A float as a template argument.
struct Literal {
  constexpr Literal(float value) : bits(__builtin_bit_cast(uint32_t, value)) {}
  uint32_t bits;
};

REFLEXARC_INLINE Floats splat(float x) { return Floats{x, x, x, x}; }
REFLEXARC_INLINE Bits bitsOf(Floats x) { return __builtin_bit_cast(Bits, x); }
REFLEXARC_INLINE Floats fromBits(Bits x) { return __builtin_bit_cast(Floats, x); }
REFLEXARC_INLINE Floats toFloats(Ints x) { return __builtin_convertvector(x, Floats); }

REFLEXARC_INLINE Floats load(const void* source) {
  Floats x;
  std::memcpy(&x, source, sizeof x);
  return x;
}

REFLEXARC_INLINE void store(void* target, Floats x) { std::memcpy(target, &x, sizeof x); }

/// Stores the first `count` lanes: none if it is not positive, all from four up.
REFLEXARC_INLINE void storeUpTo(float* target, Floats x, int count) {
  if (count >= kLanes) [[likely]] {
    store(target, x);
  } else if (count > 0) {
    target[0] = x[0];
    if (count > 1) target[1] = x[1];
    if (count > 2) target[2] = x[2];
  }
}

/// A mask of the first `count` lanes.
REFLEXARC_INLINE Ints firstLanes(int count) { return Ints{0, 1, 2, 3} < Ints{count, count, count, count}; }

/// `x` where the mask is set, else zero.
REFLEXARC_INLINE Floats keep(Ints mask, Floats x) {
  return fromBits(__builtin_bit_cast(Bits, mask) & bitsOf(x));
}

REFLEXARC_INLINE Ints isNan(Floats x) { return x != x; }  // NOLINT(misc-redundant-expression)
REFLEXARC_INLINE Floats nanWhere(Ints mask, Floats x) {
  return fromBits(__builtin_bit_cast(Bits, mask) | bitsOf(x));
}

#ifdef __wasm_simd128__

REFLEXARC_INLINE v128_t raw(Floats x) { return __builtin_bit_cast(v128_t, x); }
REFLEXARC_INLINE Floats cooked(v128_t x) { return __builtin_bit_cast(Floats, x); }

/// Weak, so that the compiler cannot turn a load of it back into a literal.
template <uint32_t Value>
__attribute__((weak)) extern const Bits kStoredConstant = {Value, Value, Value, Value};

/// Loaded once, ahead of its loop. Engines would build a literal anew at each use, in three instructions.
template <Literal Value>
REFLEXARC_INLINE Floats constant() {
  return fromBits(kStoredConstant<Value.bits>);
}

#ifdef __wasm_relaxed_simd__
REFLEXARC_INLINE Floats multiplyAdd(Floats a, Floats b, Floats c) {
  return cooked(wasm_f32x4_relaxed_madd(raw(a), raw(b), raw(c)));
}
#else
REFLEXARC_INLINE Floats multiplyAdd(Floats a, Floats b, Floats c) { return a * b + c; }
#endif

REFLEXARC_INLINE Floats select(Ints mask, Floats a, Floats b) {
  return cooked(wasm_v128_bitselect(raw(a), raw(b), mask));
}
/// One instruction each. They pass on a NaN in `x` and ignore one in `bound`.
REFLEXARC_INLINE Floats atLeast(Floats x, Floats bound) {
  return cooked(wasm_f32x4_pmax(raw(x), raw(bound)));
}
REFLEXARC_INLINE Floats atMost(Floats x, Floats bound) { return cooked(wasm_f32x4_pmin(raw(x), raw(bound))); }
REFLEXARC_INLINE Floats squareRoot(Floats x) { return cooked(wasm_f32x4_sqrt(raw(x))); }
REFLEXARC_INLINE Floats absolute(Floats x) { return cooked(wasm_f32x4_abs(raw(x))); }
REFLEXARC_INLINE Floats roundDown(Floats x) { return cooked(wasm_f32x4_floor(raw(x))); }
REFLEXARC_INLINE Floats roundUp(Floats x) { return cooked(wasm_f32x4_ceil(raw(x))); }
REFLEXARC_INLINE Floats roundToEven(Floats x) { return cooked(wasm_f32x4_nearest(raw(x))); }

REFLEXARC_INLINE bool allLanes(Ints mask) { return wasm_i32x4_all_true(mask); }
/// A bit for each lane of a mask, the first lowest.
REFLEXARC_INLINE uint32_t laneBits(Ints mask) { return wasm_i32x4_bitmask(mask); }

/// For each byte of the result, which of `x` it is.
REFLEXARC_INLINE Floats pickBytes(Floats x, const uint8_t* indices) {
#ifdef __wasm_relaxed_simd__
  return cooked(wasm_i8x16_relaxed_swizzle(raw(x), wasm_v128_load(indices)));
#else
  return cooked(wasm_i8x16_swizzle(raw(x), wasm_v128_load(indices)));
#endif
}

/// Four unsigned bytes, one to a lane.
REFLEXARC_INLINE Ints loadBytes(const uint8_t* source) {
  return wasm_u32x4_extend_low_u16x8(wasm_u16x8_extend_low_u8x16(wasm_v128_load32_zero(source)));
}

/// Eight int8 or uint8.
template <class Byte>
REFLEXARC_INLINE Shorts loadWidened(const Byte* source) {
  return __builtin_bit_cast(Shorts,
                            std::is_signed_v<Byte> ? wasm_i16x8_load8x8(source) : wasm_u16x8_load8x8(source));
}

/// The products of each two neighbours, added up.
REFLEXARC_INLINE Bits dotPairs(Shorts a, Shorts b) {
  return __builtin_bit_cast(
      Bits, wasm_i32x4_dot_i16x8(__builtin_bit_cast(v128_t, a), __builtin_bit_cast(v128_t, b)));
}

#else

template <class Function>
REFLEXARC_INLINE Floats eachLane(Floats x, Function function) {
  return Floats{function(x[0]), function(x[1]), function(x[2]), function(x[3])};
}

template <Literal Value>
REFLEXARC_INLINE Floats constant() {
  return fromBits(Bits{} + Value.bits);
}

REFLEXARC_INLINE Floats multiplyAdd(Floats a, Floats b, Floats c) {
  const Floats product = a * b;
  return product + c;
}
REFLEXARC_INLINE Floats select(Ints mask, Floats a, Floats b) {
  return fromBits(bitsOf(keep(mask, a)) | bitsOf(keep(~mask, b)));
}
REFLEXARC_INLINE Floats atLeast(Floats x, Floats bound) { return select(x < bound, bound, x); }
REFLEXARC_INLINE Floats atMost(Floats x, Floats bound) { return select(bound < x, bound, x); }
REFLEXARC_INLINE Floats squareRoot(Floats x) { return eachLane(x, sqrtf); }
REFLEXARC_INLINE Floats absolute(Floats x) { return eachLane(x, fabsf); }
REFLEXARC_INLINE Floats roundDown(Floats x) { return eachLane(x, floorf); }
REFLEXARC_INLINE Floats roundUp(Floats x) { return eachLane(x, ceilf); }
REFLEXARC_INLINE Floats roundToEven(Floats x) { return eachLane(x, nearbyintf); }
REFLEXARC_INLINE bool allLanes(Ints mask) { return (mask[0] & mask[1] & mask[2] & mask[3]) != 0; }
REFLEXARC_INLINE uint32_t laneBits(Ints mask) {
  return (mask[0] & 1) | (mask[1] & 2) | (mask[2] & 4) | (mask[3] & 8);
}
REFLEXARC_INLINE Floats pickBytes(Floats x, const uint8_t* indices) {
  uint8_t bytes[sizeof x];
  for (size_t at = 0; at < sizeof x; ++at) bytes[at] = reinterpret_cast<const uint8_t*>(&x)[indices[at]];
  return load(bytes);
}
REFLEXARC_INLINE Ints loadBytes(const uint8_t* source) {
  return Ints{source[0], source[1], source[2], source[3]};
}
template <class Byte>
REFLEXARC_INLINE Shorts loadWidened(const Byte* source) {
  Shorts wide{};
  for (int lane = 0; lane < 2 * kLanes; ++lane)
    wide[lane] = source[lane];  // NOLINT(bugprone-signed-char-misuse)
  return wide;
}
REFLEXARC_INLINE Bits dotPairs(Shorts a, Shorts b) {
  Bits sums{};
  for (int lane = 0; lane < 2 * kLanes; ++lane) sums[lane / 2] += a[lane] * b[lane];
  return sums;
}

#endif

/// For numbers without a sign; a NaN gives the bound. More of a processor's units compare integers than
/// floats.
REFLEXARC_INLINE Floats magnitudeAtMost(Floats x, Floats bound) {
#ifdef __wasm_simd128__
  return cooked(wasm_u32x4_min(raw(x), raw(bound)));
#else
  return select(bitsOf(x) < bitsOf(bound), x, bound);
#endif
}

/// These pass on a NaN in either operand, in fewer instructions than wasm's own.
REFLEXARC_INLINE Floats maximum(Floats a, Floats b) { return nanWhere(isNan(b), atLeast(a, b)); }
REFLEXARC_INLINE Floats minimum(Floats a, Floats b) { return nanWhere(isNan(b), atMost(a, b)); }

REFLEXARC_INLINE Floats swapHalves(Floats x) { return __builtin_shufflevector(x, x, 2, 3, 0, 1); }
REFLEXARC_INLINE Floats swapNeighbours(Floats x) { return __builtin_shufflevector(x, x, 1, 0, 3, 2); }

/// The total, in every lane.
REFLEXARC_INLINE Floats sumLanes(Floats x) {
  x += swapHalves(x);
  return x + swapNeighbours(x);
}

REFLEXARC_INLINE void transpose(Floats& a, Floats& b, Floats& c, Floats& d) {
  const Floats lowAb = __builtin_shufflevector(a, b, 0, 4, 1, 5);
  const Floats highAb = __builtin_shufflevector(a, b, 2, 6, 3, 7);
  const Floats lowCd = __builtin_shufflevector(c, d, 0, 4, 1, 5);
  const Floats highCd = __builtin_shufflevector(c, d, 2, 6, 3, 7);
  a = __builtin_shufflevector(lowAb, lowCd, 0, 1, 4, 5);
  b = __builtin_shufflevector(lowAb, lowCd, 2, 3, 6, 7);
  c = __builtin_shufflevector(highAb, highCd, 0, 1, 4, 5);
  d = __builtin_shufflevector(highAb, highCd, 2, 3, 6, 7);
}

}  // namespace reflexarc::simd
