// Stockham's algorithm, with a signal in each lane: so every radix fills its vectors, and a signal's bits do
// not depend on those beside it.
#include "kernels/fourier.h"

#include <algorithm>
#include <utility>

#include "kernels/simd.h"

namespace reflexarc::kernels {
namespace {

using namespace simd;

struct Complex {
  Floats real;
  Floats imaginary;
};

/// A Complex in scratch space, which is aligned to a float only.
struct Point {
  float parts[2][kLanes];

  REFLEXARC_INLINE Complex get() const { return {load(parts[0]), load(parts[1])}; }
  REFLEXARC_INLINE void set(const Complex& z) {
    store(parts[0], z.real);
    store(parts[1], z.imaginary);
  }
};

REFLEXARC_INLINE Complex operator+(const Complex& a, const Complex& b) {
  return {a.real + b.real, a.imaginary + b.imaginary};
}
REFLEXARC_INLINE Complex operator-(const Complex& a, const Complex& b) {
  return {a.real - b.real, a.imaginary - b.imaginary};
}
REFLEXARC_INLINE Complex timesI(const Complex& z) { return {-z.imaginary, z.real}; }

REFLEXARC_INLINE Complex turned(const Complex& z, const float* roots, ptrdiff_t power) {
  const Floats cosine = splat(roots[2 * power]);
  const Floats sine = splat(roots[2 * power + 1]);
  return {z.real * cosine - z.imaginary * sine, multiplyAdd(z.real, sine, z.imaginary * cosine)};
}

/// One butterfly. Its inputs are `apart` points from each other, and its outputs `stride`. Output k is turned
/// by the root of k * `power`.
REFLEXARC_INLINE void radixFour(const Point* x, ptrdiff_t apart, Point* y, ptrdiff_t stride,
                                const float* roots, ptrdiff_t power) {
  const Complex evenSum = x[0].get() + x[2 * apart].get();
  const Complex evenDifference = x[0].get() - x[2 * apart].get();
  const Complex oddSum = x[apart].get() + x[3 * apart].get();
  const Complex oddDifference = timesI(x[apart].get() - x[3 * apart].get());
  y[0].set(evenSum + oddSum);
  y[stride].set(turned(evenDifference - oddDifference, roots, power));
  y[2 * stride].set(turned(evenSum - oddSum, roots, 2 * power));
  y[3 * stride].set(turned(evenDifference + oddDifference, roots, 3 * power));
}

/// Outputs k and radix - k take the same products, of sums by cosines and of differences by sines.
REFLEXARC_INLINE void oddRadix(int radix, const Point* x, ptrdiff_t apart, Point* y, ptrdiff_t stride,
                               const float* roots, ptrdiff_t power) {
#pragma GCC unroll 1
  for (int k = 0; 2 * k < radix; ++k) {
    Complex even = x[0].get();
    Complex odd{};
#pragma GCC unroll 1
    for (int input = 1, angle = k; 2 * input < radix; ++input, angle += angle + k < radix ? k : k - radix) {
      const Complex sum = x[input * apart].get() + x[(radix - input) * apart].get();
      const Complex difference = x[input * apart].get() - x[(radix - input) * apart].get();
      const Floats cosine = splat(roots[2 * apart * angle]);
      const Floats sine = splat(roots[2 * apart * angle + 1]);
      even = {multiplyAdd(sum.real, cosine, even.real), multiplyAdd(sum.imaginary, cosine, even.imaginary)};
      odd = {multiplyAdd(difference.real, sine, odd.real),
             multiplyAdd(difference.imaginary, sine, odd.imaginary)};
    }
    y[k * stride].set(turned(even + timesI(odd), roots, k * power));
    if (k > 0) y[(radix - k) * stride].set(turned(even - timesI(odd), roots, (radix - k) * power));
  }
}

/// Gives the buffer that the result ends in.
__attribute__((noinline)) const Point* runStages(int length, const float* roots, Point* x, Point* y) {
  for (int stride = 1, radix = 0; stride < length; stride *= radix, std::swap(x, y)) {
    const int rest = length / stride;
    radix = rest % 4 == 0 ? 4 : 2;
    while (rest % radix != 0) ++radix;
    const int apart = length / radix;
    for (int power = 0; power < apart; power += stride) {
      const Point* from = x + power;
      Point* to = y + static_cast<ptrdiff_t>(power) * radix;
#pragma GCC unroll 1
      for (int at = 0; at < stride; ++at, ++from, ++to) {
        if (radix == 4) {
          radixFour(from, apart, to, stride, roots, power);
        } else if (radix == 2) {
          to[0].set(from[0].get() + from[apart].get());
          to[stride].set(turned(from[0].get() - from[apart].get(), roots, power));
        } else {
          oddRadix(radix, from, apart, to, stride, roots, power);
        }
      }
    }
  }
  return x;
}

}  // namespace

REFLEXARC_COMPACT void fourier(const FourierOf<int32_t>& transform, Operands operands, Items items) {
  const auto& [length, input, output, isInverse] = transform;
  // With real and imaginary parts swapped before and after, the transform is its own inverse.
  const int swap = isInverse ? 1 : 0;
  auto* points = static_cast<Point*>(operands[3]);
  for (int first = items.begin; first < items.end; first += kLanes) {
    const int lanes = std::min(kLanes, items.end - first);
    std::memset(points, 0, length * sizeof(Point));
    const float* x = floatsAt(operands, 0) + static_cast<ptrdiff_t>(first) * input.points * input.parts;
    for (int lane = 0; lane < lanes; ++lane, x += input.points * input.parts) {
      for (int part = 0; part < input.parts; ++part) {
#pragma GCC unroll 1
        for (int at = 0; at < input.points; ++at)
          points[at].parts[part ^ swap][lane] = x[at * input.parts + part];
      }
    }
    const Point* result = runStages(length, floatsAt(operands, 1), points, points + length);
    float* y = floatsAt(operands, 2) + static_cast<ptrdiff_t>(first) * output.points * output.parts;
    for (int lane = 0; lane < lanes; ++lane, y += output.points * output.parts) {
      for (int part = 0; part < output.parts; ++part) {
#pragma GCC unroll 1
        for (int at = 0; at < output.points; ++at)
          y[at * output.parts + part] = result[at].parts[part ^ swap][lane];
      }
    }
  }
}

}  // namespace reflexarc::kernels
