#pragma once

#include "graph/primitive.h"
#include "graph/window.h"

// Quantised tensors: int8 or uint8 levels, which stand for (level - zero) * scale. A product or convolution
// of two dequantised operands is fused into one on their bytes, with exact sums.
namespace reflexarc::prim {

// Elementwise, and all inputs broadcast. The result has the dtype of the last input.
// kQuantize: (x, scale, zero), rounding halves to even and saturating. kDequantize: (levels, zero, scale).
extern const Primitive kQuantize, kDequantize;

}  // namespace reflexarc::prim

namespace reflexarc::ops {

/// Levels in the dtype of `zero`.
Value quantize(const Value& x, const Value& scale, const Value& zero);
/// An empty `zero` is left out. Levels may also be int32.
Value dequantize(const Value& levels, const Value& scale, const Value& zero);
/// levels - zero, as int32: an operand of an integer product. An empty `zero` is left out.
Value centred(const Value& levels, const Value& zero);
/// `conv` of two centred operands, as int32.
Value integerConv(const Value& x, const Value& weight, const Window& window, int64_t groups);

}  // namespace reflexarc::ops
