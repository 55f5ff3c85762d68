#include "kernels/attention.h"

#include "kernels/rows.h"
#include "kernels/tiles.h"

namespace reflexarc::kernels {

REFLEXARC_COMPACT void attend(const AttentionOf<int32_t>& parameters, Operands operands, Items items) {
  using namespace simd;
  const int keys = parameters.scores.columns;
  float* scores = floatsAt(operands, parameters.scratchOperand);
  int32_t scoreOffsets[kAttentionRows];
#pragma GCC unroll 1
  for (int row = 0; row < kAttentionRows; ++row) scoreOffsets[row] = row * keys;
  for (RowBlocks blocks(parameters.scores, operands, items); blocks.next();) {
    const Product& block = blocks.block;
    const Matrices& starts = blocks.starts;
    const float* values = floatsAt(operands, kPackedValues) + blocks.offsetIn(parameters.values);
    for (int first = 0; first < block.patches.rows; first += kAttentionRows) {
      Patches queries = block.patches;
      queries.rows = std::min(kAttentionRows, queries.rows - first);
      queries.rowOffsets += first;
      multiplyRows({keys, queries, nullptr, scoreOffsets, false},
                   {starts.left, starts.packed, nullptr, nullptr, scores, false});
      const Floats scale = splat(*floatsAt(operands, kScale));
      for (int row = 0; row < queries.rows; ++row) {
        float* line = scores + scoreOffsets[row];
        const float* mask = starts.residual ? starts.residual + block.residualOffsets[first + row] : nullptr;
#pragma GCC unroll 1
        for (int at = 0; at < keys; at += kLanes)
          storeUpTo(line + at, load(line + at) * scale + (mask ? load(mask + at) : Floats{}), keys - at);
      }
      void* const inPlace[] = {scores, scores};
      softmax({keys, false}, inPlace, {0, queries.rows});
      const Patches shares{queries.rows, 1, keys, scoreOffsets, scoreOffsets};
      multiplyRows({parameters.valueColumns, shares, nullptr, block.outputOffsets + first, false},
                   {scores, values, nullptr, nullptr, starts.output, false});
    }
  }
}

}  // namespace reflexarc::kernels
