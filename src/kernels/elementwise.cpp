#include "kernels/elementwise.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/functions.h"

namespace reflexarc::kernels {
namespace {

using namespace simd;

constexpr int kBlockFloats = 2048;

__attribute__((noinline)) float scalarPower(float base, float exponent) {
  return static_cast<float>(std::pow(static_cast<double>(base), static_cast<double>(exponent)));
}

/// Nearly every exponent in a model is 2, 3 or 1/2, but it may be a variable.
REFLEXARC_INLINE Floats power(Floats base, Floats exponent) {
  const Ints isSquare = exponent == constant<2.0F>();
  Floats result = base * base;
  if (allLanes(isSquare)) return result;
  const Ints isRoot = (exponent == constant<0.5F>()) & (base >= Floats{});
  result = select(isSquare, result, select(isRoot, absolute(squareRoot(base)), result * base));
  const Ints done = isSquare | isRoot | (exponent == constant<3.0F>());
  for (int lane = 0; lane < kLanes; ++lane) {
    if (done[lane] == 0) result[lane] = scalarPower(base[lane], exponent[lane]);
  }
  return result;
}

__attribute__((noinline)) Floats withLargeAngles(Floats x, Floats result, bool isCosine) {
#pragma GCC unroll 1
  for (int lane = 0; lane < kLanes; ++lane) {
    const double angle = x[lane];
    if (std::abs(angle) > kLargestAngle)
      result[lane] = static_cast<float>(isCosine ? std::cos(angle) : std::sin(angle));
  }
  return result;
}

template <bool IsCosine>
REFLEXARC_INLINE Floats sineOrCosine(Floats x) {
  const Floats result = boundedSin<IsCosine>(x);
  if (allLanes(absolute(x) <= constant<kLargestAngle>())) [[likely]]
    return result;
  return withLargeAngles(x, result, IsCosine);
}

template <Operation Op>
REFLEXARC_INLINE Floats compute(Floats a, Floats b) {
  const Floats zero{};
  if constexpr (Op == Operation::Copy || Op == Operation::FromBytes) return a;
  if constexpr (Op == Operation::Neg) return -a;
  if constexpr (Op == Operation::Abs) return absolute(a);
  if constexpr (Op == Operation::Sign) return nanWhere(isNan(a), toFloats((a < zero) - (a > zero)));
  if constexpr (Op == Operation::Floor) return roundDown(a);
  if constexpr (Op == Operation::Ceil) return roundUp(a);
  if constexpr (Op == Operation::Round) return roundToEven(a);
  if constexpr (Op == Operation::Sqrt) return squareRoot(a);
  if constexpr (Op == Operation::Exp) return exp(a);
  if constexpr (Op == Operation::Expm1) return expm1(a);
  if constexpr (Op == Operation::Log) return log(a);
  if constexpr (Op == Operation::Log1p) return log1p(a);
  if constexpr (Op == Operation::Sin || Op == Operation::Cos) return sineOrCosine<Op == Operation::Cos>(a);
  if constexpr (Op == Operation::Erf) return erf(a);
  if constexpr (Op == Operation::Tanh) return tanh(a);
  if constexpr (Op == Operation::Sigmoid) return sigmoid(a);
  if constexpr (Op == Operation::Relu) return atLeast(a, zero);
  if constexpr (Op == Operation::Softplus) return softplus(a);
  if constexpr (Op == Operation::Silu) return a * sigmoid(a);
  if constexpr (Op == Operation::FlushTiny) return flushTiny(a);
  if constexpr (Op == Operation::Elu) return elu(a, b);
  if constexpr (Op == Operation::Prelu) return select(a > zero, a, a * b);
  if constexpr (Op == Operation::Add) return a + b;
  if constexpr (Op == Operation::Sub) return a - b;
  if constexpr (Op == Operation::Mul) return a * b;
  if constexpr (Op == Operation::Div) return a / b;
  if constexpr (Op == Operation::Pow) return power(a, b);
  if constexpr (Op == Operation::Maximum) return maximum(a, b);
  if constexpr (Op == Operation::Minimum) return minimum(a, b);
  if constexpr (Op == Operation::Equal) return nanWhere(a == b, zero);
  if constexpr (Op == Operation::Less) return nanWhere(a < b, zero);
  if constexpr (Op == Operation::LessEqual) return nanWhere(a <= b, zero);
}

REFLEXARC_INLINE void storeBools(uint8_t* target, Floats mask, int count) {
  const Bits bits = bitsOf(mask) & 1;
  for (int lane = 0; lane < kLanes; ++lane) {
    if (lane < count) target[lane] = static_cast<uint8_t>(bits[lane]);
  }
}

/// Reads a row four lanes at a time. A repeated element is read from a copy, so one loop serves both.
template <bool IsBytes>
class RowReader {
 public:
  REFLEXARC_INLINE RowReader(const Plane& plane, int row, Floats& spare)
      : next_(plane.at(row)), step_(plane.columnStride * kLanes) {
    if (step_ != 0) return;
    spare = IsBytes ? fromBits(Bits{} + *next_ * 0x01010101U) : splat(*reinterpret_cast<const float*>(next_));
    next_ = reinterpret_cast<const uint8_t*>(&spare);
  }

  REFLEXARC_INLINE Floats read() {
    const Floats x = IsBytes ? toFloats(loadBytes(next_)) : load(next_);
    next_ += step_;
    return x;
  }

 private:
  const uint8_t* next_;
  int step_;
};

template <Operation Op>
void mapPlane(int rows, int columns, const Plane& output, const Plane& a, const Plane& b) {
  constexpr bool kReadsBytes = Op == Operation::FromBytes || Op == Operation::Overwrite;
  constexpr bool kReadsB = Op >= Operation::Elu;
  constexpr bool kWritesBools = Op >= Operation::Equal;
  Floats spares[2];
  int row = 0;
  do {
    RowReader<kReadsBytes> first(a, row, spares[0]);
    RowReader<false> second(kReadsB ? b : Plane{nullptr, 0, 1}, row, spares[1]);
    uint8_t* target = output.at(row);
    int left = columns;
    Floats y;
#pragma GCC unroll 1
    while (true) {
      const Floats x = first.read();
      if constexpr (Op == Operation::Overwrite) {
        y = select(x > Floats{}, second.read(), load(target));
      } else {
        y = compute<Op>(x, kReadsB ? second.read() : x);
      }
      if (left <= kLanes) break;
      left -= kLanes;
      if constexpr (kWritesBools) {
        storeBools(target, y, kLanes);
        target += kLanes;
      } else {
        store(target, y);
        target += sizeof y;
      }
    }
    if constexpr (kWritesBools) {
      storeBools(target, y, left);
    } else {
      storeUpTo(reinterpret_cast<float*>(target), y, left);
    }
  } while (++row < rows);
}

template <size_t... Index>
PlaneKernel kernelAt(size_t index, std::index_sequence<Index...> /*all*/) {
  static constexpr PlaneKernel kKernels[] = {mapPlane<static_cast<Operation>(Index)>...};
  return kKernels[index];
}

}  // namespace

PlaneKernel planeKernel(Operation operation) {
  constexpr size_t kCount = static_cast<size_t>(Operation::LessEqual) + 1;
  return kernelAt(static_cast<size_t>(operation), std::make_index_sequence<kCount>());
}

void runChain(const Grid& grid, std::span<const Link> links, const Strided& output, void* const* buffers) {
  const int blockColumns = std::min(grid.columns(), kBlockFloats);
  const int blockRows = grid.rows() == 1 ? 1 : kBlockFloats / blockColumns;
  for (int plane = 0; plane < grid.planes; ++plane) {
    for (int row = 0; row < grid.rows(); row += blockRows) {
      for (int column = 0; column < grid.columns(); column += blockColumns) {
        const auto block = [&](const Strided& operand) {
          Plane part = operand.plane(buffers, grid, plane);
          part.data = part.at(row, column);
          return part;
        };
        const Plane target = block(output);
        const int rows = std::min(blockRows, grid.rows() - row);
        const int columns = std::min(blockColumns, grid.columns() - column);
        for (const Link& link : links) link.kernel(rows, columns, target, block(link.a), block(link.b));
      }
    }
  }
}

}  // namespace reflexarc::kernels
