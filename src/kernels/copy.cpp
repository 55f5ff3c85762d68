#include "kernels/copy.h"

#include <algorithm>

#include "kernels/functions.h"

namespace reflexarc::kernels {
namespace {

using namespace simd;

constexpr int kVectorBytes = sizeof(Floats);
/// From here `memory.copy` repays its call out of wasm.
constexpr int kBulkBytes = 1024;
constexpr int kTransposeBlock = 32;

// Rows hold at least one vector. The last vector of each overlaps the one before it.
void copyRows(int rows, int bytes, Plane target, Plane source) {
  const int last = bytes - kVectorBytes;
  for (int row = 0; row < rows; ++row, target.data += target.rowStride, source.data += source.rowStride) {
    if (bytes >= kBulkBytes) {
      std::memcpy(target.data, source.data, bytes);
      continue;
    }
#pragma GCC unroll 1
    for (int at = 0; at < last; at += kVectorBytes) {
      store(target.data + at, load(source.data + at));
    }
    store(target.data + last, load(source.data + last));
  }
}

void fillRows(int rows, int bytes, Plane target, Plane source) {
  const int last = bytes - kVectorBytes;
  for (int row = 0; row < rows; ++row, target.data += target.rowStride, source.data += source.rowStride) {
    uint32_t element;
    std::memcpy(&element, source.data, sizeof element);
    const Floats x = fromBits(Bits{} + element);
#pragma GCC unroll 1
    for (int at = 0; at < last; at += kVectorBytes) store(target.data + at, x);
    store(target.data + last, x);
  }
}

/// At least four rows and columns of four bytes. The last tiles overlap those before them.
void transposePlane(int rows, int columns, Plane target, Plane source) {
  for (int block = 0; block < columns; block += kTransposeBlock) {
    const int stop = std::min(block + kTransposeBlock, columns);
    for (int nextRow = 0; nextRow < rows; nextRow += kLanes) {
      const int row = std::min(nextRow, rows - kLanes);
#pragma GCC unroll 1
      for (int nextColumn = block; nextColumn < stop; nextColumn += kLanes) {
        const int column = std::min(nextColumn, columns - kLanes);
        Floats tile[kLanes];
        for (int i = 0; i < kLanes; ++i) tile[i] = load(source.at(row, column + i));
        transpose(tile[0], tile[1], tile[2], tile[3]);
        for (int i = 0; i < kLanes; ++i) store(target.at(row + i, column), tile[i]);
      }
    }
  }
}

template <int ItemBytes>
void copyItems(int rows, int columns, Plane target, Plane source) {
  for (int row = 0; row < rows; ++row) {
    const uint8_t* from = source.at(row);
    uint8_t* to = target.at(row);
#pragma GCC unroll 1
    for (int column = 0; column < columns; ++column) {
      std::memcpy(to + static_cast<ptrdiff_t>(column) * target.columnStride,
                  from + static_cast<ptrdiff_t>(column) * source.columnStride, ItemBytes);
    }
  }
}

void copyPlane(int rows, int columns, int itemBytes, Plane target, Plane source) {
  const int bytes = columns * itemBytes;
  if (target.columnStride == itemBytes && bytes >= kVectorBytes) {
    if (source.columnStride == itemBytes) return copyRows(rows, bytes, target, source);
    if (itemBytes == kFloatBytes && source.columnStride == 0) return fillRows(rows, bytes, target, source);
    if (itemBytes == kFloatBytes && source.rowStride == kFloatBytes && rows >= kLanes) {
      return transposePlane(rows, columns, target, source);
    }
  }
  if (columns < kLanes && rows > columns) {
    std::swap(rows, columns);
    std::swap(target.rowStride, target.columnStride);
    std::swap(source.rowStride, source.columnStride);
  }
  if (itemBytes == 4) return copyItems<4>(rows, columns, target, source);
  if (itemBytes == 8) return copyItems<8>(rows, columns, target, source);
  copyItems<1>(rows, columns, target, source);
}

}  // namespace

void move(const NoParameters& /*none*/, Operands operands, Items items) {
  const Plane source{bytesAt(operands, 0) + items.begin, 0, 1};
  const Plane target{bytesAt(operands, 1) + items.begin, 0, 1};
  if (items.count() < kVectorBytes) return copyItems<1>(1, items.count(), target, source);
  copyRows(1, items.count(), target, source);
}

void moveFlushing(const NoParameters& /*none*/, Operands operands, Items items) {
  const float* source = floatsAt(operands, 0);
  float* target = floatsAt(operands, 1);
#pragma GCC unroll 1
  for (int at = items.begin; at < items.end; at += kLanes) {
    storeUpTo(target + at, flushTiny(load(source + at)), items.end - at);
  }
}

void copy(const Copy& copy, Operands operands, Items /*items*/) {
  const auto* parts = listAfter<CopiedPartOf<int32_t>>(copy);
  for (int part = 0; part < copy.partCount; ++part) {
    const auto& [grid, source, target] = parts[part];
    for (int plane = 0; plane < grid.planes; ++plane) {
      copyPlane(grid.rows(), grid.columns(), copy.itemBytes, target.plane(operands, grid, plane),
                source.plane(operands, grid, plane));
    }
  }
}

}  // namespace reflexarc::kernels
