#include "models/tflite/layers.h"

#include "core/error.h"
#include "models/tensorflow/operators.h"

namespace reflexarc::tflite {
namespace {

using namespace tensorflow;  // NOLINT(google-build-using-namespace)

/// Gathers options such as `stride_h` and `stride_w` into one of TensorFlow's lists.
void joinOptions(BuiltinCall& call, const char* prefix, const char* attribute) {
  Dims& list = call.node.attributes[attribute].integers = {1};
  for (const char* axis : {"d", "h", "w"}) {
    if (*axis != 'd' || call.node.op.find("3D") != std::string::npos)
      list.push_back(call.node.integer(format("{}_{}", prefix, axis), 1));
  }
  list.push_back(1);
}

Term withBias(const BuiltinCall& call, size_t input, const Term& x) {
  return call.has(input) ? x + call[input] : x;
}

/// Input 1. Where input 0 is quantised too they stay integers, and the product of the two is one of integers.
Term weightsOf(const BuiltinCall& call) {
  if (!hasEightBits(call.info(0)) || !hasEightBits(call.info(1))) return call[1];
  return call.stored.dequantize(call.info(1), call.integersOf(1));
}

Items transposed(BuiltinCall& call, const Term& shape, const Term& x, size_t bias) {
  const Term filter = call.node.op.starts_with("Conv3D") ? call[1] : call[1].permute({1, 2, 0, 3});
  const Item y = call.apply({shape, filter, x})[0];
  return {y.is(Item::Kind::Tensor) ? withBias(call, bias, y.value) : y};
}

}  // namespace

Items fullyConnected(BuiltinCall& call) {
  if (call.node.flag("weights_format")) fail(ErrorCode::Unsupported, "with shuffled weights");
  const Term weights = weightsOf(call);
  const Term rows =
      call.node.flag("keep_num_dims") ? call[0] : reshape(call[0], concat({Dims{-1}, weights.size(1)}));
  return {withBias(call, 2, op("MatMul", {rows, weights.permute({1, 0})}))};
}

Items convolution(BuiltinCall& call) {
  joinOptions(call, "stride", "strides");
  joinOptions(call, "dilation", "dilations");
  // A depthwise filter, [1, taps..., out], is that of a convolution with one channel in each group.
  const Dims order = call.node.op == "Conv3D"   ? dimRange(0, 5)
                     : call.node.op == "Conv2D" ? Dims{1, 2, 3, 0}
                                                : Dims{1, 2, 0, 3};
  return {withBias(call, 2, convolve(call.node, call[0], weightsOf(call).permute(order)))};
}

Items transposedConvolution(BuiltinCall& call) {
  joinOptions(call, "stride", "strides");
  joinOptions(call, "dilation", "dilations");
  return transposed(call, call[0], call[2], 3);
}

/// Its options are a C struct: the padding, 1 for SAME, and then the strides across and down.
Items mediaPipeTransposed(BuiltinCall& call) {
  Bytes options = call.operation.customOptions;
  const bool isSame = takeLittleEndian(options, 4) == 1;
  const auto across = static_cast<int64_t>(takeLittleEndian(options, 4));
  const Dims strides = {static_cast<int64_t>(takeLittleEndian(options, 4)), across};
  call.node.attributes["strides"].integers = {1, strides[0], strides[1], 1};
  const Term x = call[0];
  const Term sizes = isSame ? x.shape(1, 3) * strides : (x.shape(1, 3) - 1.0) * strides + call[1].shape(1, 3);
  return transposed(call, concat({x.size(0), sizes, call[1].size(0)}), x, 2);
}

Items pool(BuiltinCall& call) {
  joinOptions(call, "stride", "strides");
  joinOptions(call, "filter", "ksize");
  return call.apply({call[0]});
}

/// A mean of integers often lies halfway between two, and TFLite then rounds away from zero.
Items averagePool(BuiltinCall& call) {
  if (!call.info(0).quantization) return pool(call);
  joinOptions(call, "stride", "strides");
  joinOptions(call, "filter", "ksize");
  const Term mean = call.apply({call.integersOf(0).cast(Dtype::Float32)})[0].value;
  constexpr double kJustOverHalf = 0.5001;
  const Term rounded = op("Sign", {mean}) * op("Floor", {op("Abs", {mean}) + kJustOverHalf});
  return {(rounded - call.stored.zeroPoint(call.info(0)).cast(Dtype::Float32)) *
          call.stored.scale(call.info(0))};
}

}  // namespace reflexarc::tflite
