#pragma once

#include "kernels/product.h"

namespace reflexarc::kernels {

/// The inputs of attention, before its mask.
enum AttentionInput : uint8_t { kQueries, kPackedKeys, kPackedValues, kScale, kAttentionInputs };

template <class Word>
struct AttentionOf {
  /// Over the matrices.
  StridedOf<Word> values;
  Word valueColumns;
  Word scratchOperand;
  /// Of the queries and the keys, with the mask as its residual. Its output is where the mixed values go.
  ProductOf<Word> scores;
};

/// The scratch space holds the scores of this many queries.
inline constexpr int kAttentionRows = 32;

/// softmax(queries * keys * scale + mask) * values, for a few queries at a time. The items are the queries.
void attend(const AttentionOf<int32_t>& parameters, Operands operands, Items items);

}  // namespace reflexarc::kernels
