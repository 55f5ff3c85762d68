#include "kernels/product.h"

#include <algorithm>

#include "kernels/tiles.h"

namespace reflexarc::kernels {
namespace {

using namespace simd;

// In floats: a quarter and a half of a small second-level cache. The weights stream from there in order,
// which is as quick as from the first level, and spares calls.
constexpr int kWeightBlock = 16384;
constexpr int kRowBlock = 32768;
constexpr int kFewestBlockRows = 64;
/// Threads that divided so few rows would each wait for all the weights.
constexpr int kMostRowsDividedByColumn = 8;

/// The tiles of `Rows` rows from `firstRow`, over columns `begin` up to `end`. A tile takes a panel from each
/// of `Panels` parts, so the weights arrive in long streams that prefetch well.
template <int Rows, int Panels>
__attribute__((noinline)) void multiplyTiles(const Product& product, const Matrices& operands, int firstRow,
                                             int begin, int end) {
  const Patches patches = product.patches;
  const TileRows<Rows> rows(product, operands, firstRow);
  const int gap = static_cast<int>(static_cast<unsigned>(end - begin) / Panels);
  const float* packed = operands.packed + begin * patches.depth();
  for (int column = begin; column < begin + gap; column += kPanelWidth) {
    Floats sums[Rows][kPanelVectors * Panels] = {};
    const int32_t* tap = patches.tapOffsets;
    do {
      const float* left[Rows];
      for (int row = 0; row < Rows; ++row) left[row] = rows.left[row] + *tap;
      const float* weights[Panels];
      for (int panel = 0; panel < Panels; ++panel) weights[panel] = packed + panel * gap * patches.depth();
      accumulateTile<Rows, Panels>(sums, left, weights, patches.run);
      packed += patches.run * kPanelWidth;
    } while (++tap != patches.tapOffsets + patches.taps);
    rows.finish(column, gap, sums);
  }
}

/// Four dot products for each of `Sets`, with the lanes along the depth: four rows of a column, or the
/// columns of a row.
template <int Sets>
REFLEXARC_INLINE void dotProducts(const Patches& patches, const float* const (&rows)[Sets][kLanes],
                                  const float* (&weights)[kLanes], Floats (&totals)[Sets]) {
  Floats sums[Sets][kLanes] = {};
  const int tail = patches.run % kLanes;
  const Ints mask = firstLanes(tail);
  for (int tap = 0; tap < patches.taps; ++tap) {
    const auto eachPair = [&, start = patches.tapOffsets[tap]](int k, auto add) {
      for (int i = 0; i < kLanes; ++i) {
        for (int set = 0; set < Sets; ++set)
          add(load(rows[set][i] + start + k), load(weights[i] + k), sums[set][i]);
      }
    };
    int k = 0;
#pragma GCC unroll 1
    for (; k < patches.run - tail; k += kLanes)
      eachPair(k, [](Floats x, Floats weight, Floats& sum) { sum = multiplyAdd(x, weight, sum); });
    if (tail > 0) eachPair(k, [&](Floats x, Floats weight, Floats& sum) { sum += keep(mask, x * weight); });
    for (auto& pointer : weights) pointer += patches.run;
  }
  for (int set = 0; set < Sets; ++set) {
    auto& [a, b, c, d] = sums[set];
    transpose(a, b, c, d);
    totals[set] = (a + b) + (c + d);
  }
}

/// `Rows` rows from `first`, with their columns in the lanes.
template <int Rows>
REFLEXARC_INLINE void multiplyNarrowRows(const Product& product, const Matrices& operands, int first) {
  const Patches& patches = product.patches;
  const float* rows[Rows][kLanes];
  for (int row = 0; row < Rows; ++row) {
    for (auto& pointer : rows[row]) pointer = operands.left + patches.rowOffsets[first + row];
  }
  const float* weights[kLanes];
  for (int i = 0; i < kLanes; ++i)
    weights[i] = operands.packed + std::min(i, product.columns - 1) * patches.depth();
  Floats totals[Rows];
  dotProducts(patches, rows, weights, totals);
  for (int row = 0; row < Rows; ++row) {
    Floats sums = totals[row];
    if (operands.bias) sums += load(operands.bias);
    if (operands.residual) sums += load(operands.residual + product.residualOffsets[first + row]);
    if (product.relu) sums = atLeast(sums, Floats{});
    storeUpTo(operands.output + product.outputOffsets[first + row], sums, product.columns);
  }
}

/// Four rows by one column, or two rows by up to four, whichever wastes fewer lanes.
__attribute__((noinline)) void multiplyNarrow(const Product& product, const Matrices& operands) {
  const Patches& patches = product.patches;
  const int end = patches.rows;
  const ptrdiff_t depth = patches.depth();
  const int columns = product.columns;
  int row = 0;
  for (; columns < kLanes && row + kLanes <= end; row += kLanes) {
    const float* rows[1][kLanes];
    for (int i = 0; i < kLanes; ++i) rows[0][i] = operands.left + patches.rowOffsets[row + i];
    for (int column = 0; column < columns; ++column) {
      const float* shared = operands.packed + column * depth;
      const float* weights[kLanes] = {shared, shared, shared, shared};
      Floats totals[1];
      dotProducts(patches, rows, weights, totals);
      Floats sums = totals[0];
      if (operands.bias) sums += splat(operands.bias[column]);
      if (operands.residual) {
        const float* residual = operands.residual + column;
        const int32_t* at = product.residualOffsets + row;
        sums += Floats{residual[at[0]], residual[at[1]], residual[at[2]], residual[at[3]]};
      }
      if (product.relu) sums = atLeast(sums, Floats{});
      for (int i = 0; i < kLanes; ++i) operands.output[product.outputOffsets[row + i] + column] = sums[i];
    }
  }
  for (; row + 2 <= end; row += 2) multiplyNarrowRows<2>(product, operands, row);
  if (row < end) multiplyNarrowRows<1>(product, operands, row);
}

/// One or two rows take wider tiles, to keep eight sums in flight. `begin` is a multiple of the widest.
void multiplyFewRows(const Product& product, const Matrices& operands, int first, int begin) {
  const int columns = (product.columns + kPanelWidth - 1) & -kPanelWidth;
  const int pairs = product.columns & -(2 * kPanelWidth);
  if (first + 1 == product.patches.rows) {
    const int quads = product.columns & -kWideTileColumns;
    if (quads > begin) multiplyTiles<1, 4>(product, operands, first, begin, quads);
    if (pairs > quads) multiplyTiles<1, 2>(product, operands, first, quads, pairs);
    if (columns > pairs) multiplyTiles<1, 1>(product, operands, first, pairs, columns);
  } else {
    if (pairs > begin) multiplyTiles<2, 2>(product, operands, first, begin, pairs);
    if (columns > pairs) multiplyTiles<kTileRows, 1>(product, operands, first, pairs, columns);
  }
}

/// How many rows stay in cache while the weights pass, and until their activation.
int rowsPerBlock(const ProductOf<int32_t>& product) {
  if (product.rowCount <= kFewestBlockRows) return kFewestBlockRows;
  const int floatsPerRow = product.taps * product.run + product.columns;
  return std::clamp(kRowBlock / floatsPerRow & -kTileRows, kFewestBlockRows, kMostBlockRows);
}

/// Zero times any other weight is NaN, which skipping the zero would lose.
bool hasFiniteWeights(const ProductOf<int32_t>& product, const float* packed) {
  if (product.weightRange < 0) return false;
  return packed[product.weightRange] > -kInfinity && packed[product.weightRange + 1] < kInfinity;
}

REFLEXARC_INLINE Matrices startsOf(const ProductOf<int32_t>& product, Operands operands, int matrix,
                                   int column) {
  const auto start = [&](const Strided& factor, int skipped) {
    if (factor.operand < 0) return static_cast<float*>(nullptr);
    return floatsAt(operands, factor.operand) + factor.offsetAt(product.matrices, matrix, 0) + skipped;
  };
  return {start(product.left.matrices, 0),
          start(product.packed, column * product.taps * product.run),
          start(product.bias, column),
          start(product.residual.matrices, column),
          start(product.output.matrices, column),
          false};
}

/// A layer of one agent takes so little time that dividing it into blocks would show.
void multiplyOnlyRow(const ProductOf<int32_t>& product, Operands operands) {
  static constexpr int32_t kOffset = 0;
  const Matrices starts = startsOf(product, operands, 0, 0);
  const int32_t* taps = listAfter<int32_t>(product);
  const int columns = product.columns;
  const bool relu = product.activation == Operation::Relu;
  if (product.taps == 1 && columns % kWideTileColumns == 0 && !(starts.bias && starts.residual)) {
    multiplyRow(starts.left + *taps, starts.packed, product.run, columns,
                starts.bias ? starts.bias : starts.residual, relu, starts.output);
  } else {
    multiplyRows({columns, {1, product.taps, product.run, &kOffset, taps}, &kOffset, &kOffset, relu}, starts);
  }
  if (!relu && product.activation != Operation::Copy)
    activate(product.activation, product.parameter, starts.output, 1, columns, columns);
}

__attribute__((noinline)) void multiplyBlocks(const ProductOf<int32_t>& product, Operands operands,
                                              Items items) {
  for (RowBlocks blocks(product, operands, items); blocks.next();) {
    blocks.starts.canSkipZeros =
        product.rowCount > 1 && hasFiniteWeights(product, floatsAt(operands, product.packed.operand));
    multiplyRows(blocks.block, blocks.starts);
  }
}

}  // namespace

__attribute__((noinline)) void storePanelPart(float* const* outputs, const Floats* sums, int rows, int column,
                                              int count) {
#pragma GCC unroll 1
  for (int v = 0; v < rows * kPanelVectors; ++v) {
    const int at = v % kPanelVectors * kLanes;
    storeUpTo(outputs[v / kPanelVectors] + column + at, sums[v], count - at);
  }
}

void multiplyRows(const Product& product, const Matrices& operands) {
  const int rows = product.patches.rows;
  if (product.columns <= kNarrowColumns) return multiplyNarrow(product, operands);
  const int done = operands.canSkipZeros ? multiplySparseRows(product, operands, 0, rows) : 0;
  const int spare = rows % kTileRows;
  const int tiled = spare <= 2 ? rows - spare : rows;
  if (tiled > 0) {
    const int block = std::max(kWeightBlock / product.patches.depth() & -kPanelWidth, kPanelWidth);
    for (int column = done; column < product.columns; column += block) {
      const int stop = std::min(column + block, product.columns);
      for (int row = 0; row < tiled; row += kTileRows) {
        multiplyTiles<kTileRows, 1>(product, operands, row, column, stop);
      }
    }
  }
  if (tiled < rows) multiplyFewRows(product, operands, tiled, done);
}

void activate(Operation activation, float parameter, float* start, int rows, int columns, int stride) {
  const bool adjacent = stride == columns;
  const Plane output{reinterpret_cast<uint8_t*>(start), stride * kFloatBytes, kFloatBytes};
  kPlaneKernels[indexOf(activation)](adjacent ? 1 : rows, adjacent ? rows * columns : columns, output, output,
                                     {reinterpret_cast<uint8_t*>(&parameter), 0, 0});
}

RowBlocks::RowBlocks(const ProductOf<int32_t>& product, Operands operands, Items items)
    : block{product.columns,
            {0, product.taps, product.run, leftOffsets_, listAfter<int32_t>(product)},
            residualOffsets_,
            outputOffsets_,
            product.activation == Operation::Relu},
      product_(product),
      operands_(operands),
      mostRows_(rowsPerBlock(product)) {
  const int perRow = product.itemsPerRow;
  if (perRow > 1 && product.rowCount <= kMostRowsDividedByColumn) {
    const int total = product.rowCount * perRow;
    const auto columnAt = [&](int item) {
      return item == total ? product.columns
                           : product.columns / kWideTileColumns * item / total * kWideTileColumns;
    };
    firstColumn = columnAt(items.begin);
    block.columns = columnAt(items.end) - firstColumn;
    items = {0, block.columns > 0 ? product.rowCount : 0};
  } else if (perRow > 1) {
    items = {items.begin / perRow, items.end / perRow};
  }
  if (items.begin > 0) matrix_ = items.begin / product.rowCount;
  first_ = items.begin - matrix_ * product.rowCount;
  remaining_ = items.count();
}

bool RowBlocks::next() {
  const int done = block.patches.rows;
  if (done > 0 && !block.relu && product_.activation != Operation::Copy) {
    // Only the rows of a grouped convolution have gaps between them.
    const int stride = done > 1 ? outputOffsets_[1] - outputOffsets_[0] : block.columns;
    activate(product_.activation, product_.parameter, starts.output + outputOffsets_[0], done, block.columns,
             stride);
  }
  remaining_ -= done;
  if (remaining_ == 0) return false;
  first_ += done;
  if (first_ == product_.rowCount) {
    first_ = 0;
    ++matrix_;
  }
  const int count = std::min({mostRows_, product_.rowCount - first_, remaining_});
  starts = startsOf(product_, operands_, matrix_, firstColumn);
  if (product_.rowCount == 1) {
    leftOffsets_[0] = residualOffsets_[0] = outputOffsets_[0] = 0;
  } else if (first_ != listed_ || count != done) {
    listOffsets(product_.rows, product_.left.rows, first_, count, leftOffsets_);
    listOffsets(product_.rows, product_.output.rows, first_, count, outputOffsets_);
    if (starts.residual) listOffsets(product_.rows, product_.residual.rows, first_, count, residualOffsets_);
    listed_ = first_;
  }
  block.patches.rows = count;
  return true;
}

void multiply(const ProductOf<int32_t>& product, Operands operands, Items items) {
  if (product.rowCount == 1 && items.begin == 0 && items.end == product.itemsPerRow) {
    multiplyOnlyRow(product, operands);
  } else {
    multiplyBlocks(product, operands, items);
  }
}

}  // namespace reflexarc::kernels
