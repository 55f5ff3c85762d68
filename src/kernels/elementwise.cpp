#include "kernels/elementwise.h"

#include <algorithm>

#include "kernels/definitions.h"

namespace reflexarc::kernels {
namespace {

using namespace simd;

constexpr int kBlockFloats = 2048;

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

template <Operation Op, class Definition>
void mapPlane(int rows, int columns, const Plane& output, const Plane& a, const Plane& b) {
  constexpr bool kReadsBytes = Op == Operation::FromBytes || Op == Operation::Overwrite;
  constexpr bool kReadsB = takesTwo(Op);
  constexpr bool kWritesBools = givesBools(Op);
  Floats spares[2];
  int row = 0;
#pragma GCC unroll 1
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
        y = Definition::lanes(x, second.read(), load(target));
      } else if constexpr (kReadsB) {
        y = Definition::lanes(x, second.read());
      } else {
        y = Definition::lanes(x);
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

template <Operation Op, class Definition>
constexpr PlaneKernel planeKernelOf() {
  if constexpr (requires { &Definition::lanes; }) return mapPlane<Op, Definition>;
  return nullptr;
}

/// A rectangle in one plane of a grid.
struct Block {
  int plane = 0;
  int row = 0;
  int column = 0;
  int rows = 0;
  int columns = 0;
};

REFLEXARC_INLINE void runLinks(const Chain& chain, Operands operands, const Block& block) {
  const auto* layouts = listAfter<Strided>(chain);
  const auto* link = listAfter<LinkOf<int32_t>>(layouts[chain.layoutCount - 1]);
  const auto partOf = [&](int layout) {
    Plane part = layouts[layout].plane(operands, chain.grid, block.plane);
    part.data = part.at(block.row, block.column);
    return part;
  };
  const Plane target = partOf(chain.layoutCount - 1);
  for (const auto* end = link + chain.linkCount; link != end; ++link) {
    kPlaneKernels[indexOf(link->operation)](block.rows, block.columns, target, partOf(link->a),
                                            partOf(link->b));
  }
}

}  // namespace

__attribute__((noinline)) Floats definition::powerOfOtherLanes(Floats base, Floats exponent, Floats result,
                                                               Ints done) {
#pragma GCC unroll 1
  for (int lane = 0; lane < kLanes; ++lane) {
    if (done[lane] == 0) result[lane] = __builtin_powf(base[lane], exponent[lane]);
  }
  return result;
}

__attribute__((noinline)) Floats definition::withLargeAngles(Floats x, Floats result, bool isCosine) {
#pragma GCC unroll 1
  for (int lane = 0; lane < kLanes; ++lane) {
    const double angle = x[lane];
    if (std::abs(angle) > kLargestAngle)
      result[lane] = static_cast<float>(isCosine ? std::cos(angle) : std::sin(angle));
  }
  return result;
}

const PlaneKernel kPlaneKernels[] = {
#define REFLEXARC_KERNEL(Name, name, form, slope) planeKernelOf<Operation::Name, definition::Name>(),
    REFLEXARC_OPERATIONS(REFLEXARC_KERNEL)
#undef REFLEXARC_KERNEL
};

void chain(const Chain& chain, Operands operands, Items items) {
  const int columns = chain.grid.columns();
  const int rows = chain.grid.rows();
  Block block;
  if (items.begin > 0)
    block = {items.begin / columns / rows, items.begin / columns % rows, items.begin % columns};
  for (int left = items.count(); left > 0; left -= block.rows * block.columns) {
    const int room = std::min(left, kBlockFloats);
    block.columns = std::min(columns - block.column, room);
    block.rows = block.columns == columns ? rows - block.row : 1;
    if (block.rows * block.columns > room) block.rows = room / columns;
    runLinks(chain, operands, block);
    block.column += block.columns;
    if (block.column < columns) continue;
    block.column = 0;
    block.row += block.rows;
    if (block.row < rows) continue;
    block.row = 0;
    ++block.plane;
  }
}

}  // namespace reflexarc::kernels
