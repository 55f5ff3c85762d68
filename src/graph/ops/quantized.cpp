#include "graph/quantized.h"

#include "graph/ops/rules.h"

namespace reflexarc {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

Values decomposeQuantize(const Node& node) {
  const Values& in = node.inputs;
  const Dtype dtype = node.type().dtype;
  const double lowest = dtype == Dtype::Int8 ? INT8_MIN : 0;
  const Value levels = ops::round(in[0] / in[1]) + in[2];
  // NaN becomes the lowest level, as in onnxruntime.
  return {cast(where(gt(levels, lowest), minimum(levels, lowest + UINT8_MAX), lowest), dtype)};
}

Values decomposeDequantize(const Node& node) {
  const Values& in = node.inputs;
  const Dtype dtype = node.type().dtype;
  return {(cast(in[0], dtype) - cast(in[1], dtype)) * in[2]};
}

void expectLevels(const Value& levels) {
  if (levels.dtype() != Dtype::Int8 && levels.dtype() != Dtype::Uint8)
    fail(ErrorCode::Unsupported, "quantised values must be int8 or uint8, got {}", levels.dtype());
}

}  // namespace

const Primitive prim::kQuantize{
    .name = "quantize",
    .infer = broadcastInputs,
    .batch = batchElementwise,
    .decompose = decomposeQuantize,
    .flags = Primitive::kPiecewiseConstant,
};

const Primitive prim::kDequantize{
    .name = "dequantize",
    .infer = broadcastInputs,
    .batch = batchElementwise,
    .decompose = decomposeDequantize,
};

namespace ops {

Value quantize(const Value& x, const Value& scale, const Value& zero) {
  expectLevels(zero);
  return applyOne(prim::kQuantize, {cast(x, Dtype::Float32), cast(scale, Dtype::Float32), zero});
}

Value dequantize(const Value& levels, const Value& scale, const Value& zero) {
  if (levels.dtype() != Dtype::Int32) expectLevels(levels);
  if (zero && zero.dtype() != levels.dtype())
    fail(ErrorCode::Dtype, "the zero point is {}, but the values are {}", zero.dtype(), levels.dtype());
  return applyOne(prim::kDequantize, {levels, zero ? zero : scalar(0, levels.dtype()), scale});
}

Value centred(const Value& levels, const Value& zero) {
  return dequantize(levels, scalar(1, Dtype::Int32), zero);
}

Value integerConv(const Value& x, const Value& weight, const Window& window, int64_t groups) {
  return applyOne(prim::kConv, {x, weight}, {prim::Sliding{window, groups}});
}

}  // namespace ops
}  // namespace reflexarc
