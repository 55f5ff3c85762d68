#include "models/tflite/layers.h"

#include "core/error.h"
#include "models/tensorflow/operators.h"

namespace reflexarc::tflite {
namespace {

using namespace tensorflow;  // NOLINT(google-build-using-namespace)

/// Gathers options such as `stride_h` and `stride_w` into one of TensorFlow's lists.
void joinOptions(BuiltinCall& step, const char* prefix, const char* attribute) {
  Dims& list = step.node.attributes[attribute].integers = {1};
  for (const char* axis : {"d", "h", "w"}) {
    if (*axis != 'd' || step.node.op.find("3D") != std::string::npos)
      list.push_back(step.node.integer(format("{}_{}", prefix, axis), 1));
  }
  list.push_back(1);
}

Term withBias(const BuiltinCall& step, size_t input, const Term& x) {
  return step.has(input) ? x + step[input] : x;
}

/// Input 1. Where input 0 is quantised too they stay integers, and the product of the two is one of integers.
Term weightsOf(const BuiltinCall& step) {
  if (!hasEightBits(step.info(0)) || !hasEightBits(step.info(1))) return step[1];
  return step.stored.dequantize(step.info(1), step.integersOf(1));
}

Items transposed(BuiltinCall& step, const Term& shape, const Term& x, size_t bias) {
  const Term filter = step.node.op.starts_with("Conv3D") ? step[1] : step[1].permute({1, 2, 0, 3});
  const Item y = step.apply({shape, filter, x})[0];
  return {y.is(Item::Kind::Tensor) ? withBias(step, bias, y.value) : y};
}

}  // namespace

Items fullyConnected(BuiltinCall& step) {
  if (step.node.flag("weights_format")) fail(ErrorCode::Unsupported, "with shuffled weights");
  const Term weights = weightsOf(step);
  const Term rows =
      step.node.flag("keep_num_dims") ? step[0] : reshape(step[0], concat({Dims{-1}, weights.size(1)}));
  return {withBias(step, 2, op("MatMul", {rows, weights.permute({1, 0})}))};
}

Items convolution(BuiltinCall& step) {
  joinOptions(step, "stride", "strides");
  joinOptions(step, "dilation", "dilations");
  // A depthwise filter, [1, taps..., out], is that of a convolution with one channel in each group.
  const Dims order = step.node.op == "Conv3D"   ? dimRange(0, 5)
                     : step.node.op == "Conv2D" ? Dims{1, 2, 3, 0}
                                                : Dims{1, 2, 0, 3};
  return {withBias(step, 2, convolve(step.node, step[0], weightsOf(step).permute(order)))};
}

Items transposedConvolution(BuiltinCall& step) {
  joinOptions(step, "stride", "strides");
  joinOptions(step, "dilation", "dilations");
  return transposed(step, step[0], step[2], 3);
}

/// Its options are a C struct: the padding, 1 for SAME, and then the strides across and down.
Items mediaPipeTransposed(BuiltinCall& step) {
  Bytes options = step.operation.customOptions;
  const bool isSame = takeLittleEndian(options, 4) == 1;
  const auto across = static_cast<int64_t>(takeLittleEndian(options, 4));
  const Dims strides = {static_cast<int64_t>(takeLittleEndian(options, 4)), across};
  step.node.attributes["strides"].integers = {1, strides[0], strides[1], 1};
  const Term x = step[0];
  const Term sizes = isSame ? x.shape(1, 3) * strides : (x.shape(1, 3) - 1.0) * strides + step[1].shape(1, 3);
  return transposed(step, concat({x.size(0), sizes, step[1].size(0)}), x, 2);
}

Items pool(BuiltinCall& step) {
  joinOptions(step, "stride", "strides");
  joinOptions(step, "filter", "ksize");
  return step.apply({step[0]});
}

/// A mean of integers often lies halfway between two, and TFLite then rounds away from zero.
Items averagePool(BuiltinCall& step) {
  if (!step.info(0).quantization) return pool(step);
  joinOptions(step, "stride", "strides");
  joinOptions(step, "filter", "ksize");
  const Term mean = step.apply({step.integersOf(0).cast(Dtype::Float32)})[0].value;
  constexpr double kJustOverHalf = 0.5001;
  const Term rounded = op("Sign", {mean}) * op("Floor", {op("Abs", {mean}) + kJustOverHalf});
  return {(rounded - step.stored.zeroPoint(step.info(0)).cast(Dtype::Float32)) *
          step.stored.scale(step.info(0))};
}

}  // namespace reflexarc::tflite
