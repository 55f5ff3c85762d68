#include "graph/quantized.h"

#include "models/lowering/lowering.h"

namespace reflexarc::models {
namespace {

/// A scale or zero point, shaped to broadcast over the first input: one for all, or one for each slice or
/// block along `axis`.
Value spread(const Call& call, size_t input) {
  const Value& given = call[input];
  if (!given || elementCount(given.shape()) == 1) return given ? asScalar(given) : given;
  const Value& x = call[0];
  const int64_t axis = call.axis(1);
  const int64_t block = call.integer("block_size");
  const Value result =
      block > 0 ? ops::take(given, ops::truncDiv(ops::arange(x.dim(axis)), static_cast<double>(block)), axis)
                : alongAxis(given, axis, x.rank());
  if (broadcastShapes(result.shape(), x.shape()) != x.shape())
    fail(ErrorCode::Shape, "input {} is {}, which does not fit {}", input, given.shape(), x.shape());
  return result;
}

Value quantizeLinear(Call& call) {
  const Value zero = call.has(2) ? spread(call, 2) : ops::scalar(0, call.dtype("output_dtype", Dtype::Uint8));
  return ops::quantize(call[0], spread(call, 1), zero);
}

Value dequantizeLinear(Call& call) {
  return ops::dequantize(call[0], ops::cast(spread(call, 1), Dtype::Float32), spread(call, 2));
}

Value dynamicQuantizeLinear(Call& call) {
  const Value& x = call[0];
  const Value lowest = ops::minimum(ops::min(x, ops::allAxes(x)), 0.0);
  const Value range = ops::maximum(ops::max(x, ops::allAxes(x)), 0.0) - lowest;
  const Value scale = ops::where(ops::eq(range, 0.0), 1.0, range / UINT8_MAX);
  const Value zero = ops::quantize(-lowest, scale, ops::scalar(0, Dtype::Uint8));
  call.addOutput(scale);
  call.addOutput(zero);
  return ops::quantize(x, scale, zero);
}

Value matMulInteger(Call& call) {
  const Value& zero = call[2];
  const Value right = ops::centred(call[1], call[3]);
  if (!zero || elementCount(zero.shape()) == 1)
    return ops::matmul(ops::centred(call[0], spread(call, 2)), right);
  // The product on bytes takes one zero point for all its rows.
  const Value zeros = ops::cast(zero.rank() == 1 ? ops::unsqueeze(zero, 1) : zero, Dtype::Int32);
  return ops::matmul(ops::centred(call[0], {}), right) - zeros * ops::sum(right, {-2}, true);
}

constexpr Operator kOperators[] = {
    {"DequantizeLinear", dequantizeLinear, 2, 3, "axis:i block_size:i output_dtype:d"},
    {"DynamicQuantizeLinear", dynamicQuantizeLinear, 1, 1, "", 3},
    {"MatMulInteger", matMulInteger, 2, 4, "", 1, Operator::kNoGradient},
    {"QuantizeLinear", quantizeLinear, 2, 3, "axis:i block_size:i output_dtype:d precision:i saturate:i", 1,
     Operator::kNoGradient},
};

}  // namespace

Operators quantizedOperators() { return kOperators; }

}  // namespace reflexarc::models
